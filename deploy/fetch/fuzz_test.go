package fetch

import (
	"reflect"
	"strings"
	"testing"
)

// Other charts, which are skipped line by line, change nothing of the one that is wanted.
func FuzzReadIndex(f *testing.F) {
	f.Add("apiVersion: v1\nentries:\n  a:\n  - version: 1.0.0\n  b:\n  - version: 2.0.0\n    urls: [b.tgz]\n")
	f.Add(`{"entries": {"b": [{"version": "1"}]}}`)
	f.Fuzz(func(t *testing.T, index string) {
		entries, err := readIndex(strings.NewReader(index), "b")
		rest, plain := strings.CutPrefix(index, "apiVersion: v1\nentries:\n  a:\n")
		if err != nil || !plain {
			return
		}
		const withOther = "apiVersion: v1\nentries:\n  other:\n  - version: 3.0.0\n  a:\n"
		more, err := readIndex(strings.NewReader(withOther+rest), "b")
		if err != nil || !reflect.DeepEqual(entries, more) {
			t.Fatalf("%v became %v, %v", entries, more, err)
		}
	})
}
