package cmdline

import (
	"slices"
	"strings"
	"testing"
)

func FuzzSplitCommand(f *testing.F) {
	for _, seed := range []string{
		`app install home hello --set 'message=a b'`, `a="b \" c" '' d\ e`, `C:\dir`, `{"a":1}`, "it's\r\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		words, err := Split(raw)
		if err != nil {
			return
		}
		again := ""
		for _, word := range words {
			again += "'" + strings.ReplaceAll(word, "'", `'\''`) + "' "
		}
		if got, err := Split(again); !slices.Equal(got, words) {
			t.Fatalf("%q came back as %q, %v", words, got, err)
		}
	})
}
