package yamldoc

import (
	"encoding/json"
	"errors"
	"testing"
)

// An edit changes no value but its own.
func FuzzEdit(f *testing.F) {
	for _, seed := range []string{
		"# top\r\na: 1 # one\r\n\r\nb:\r\n    - x\r\n    - {c: yes}\r\n", "a: &a {b: 1}\nc:\n  <<: *a\n", "a: |+\n  text\n\nb: >\n  folded\n  text\n", "a: &a [*a]", "",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		var before, after Values
		doc, err := Parse("file", file)
		if err == nil {
			err = doc.Decode(&before)
		}
		if err != nil {
			if !errors.As(err, new(*Error)) {
				t.Fatalf("the error names no file: %v", err)
			}
			return
		}
		if err := doc.Set([]string{"added key"}, "new"); err != nil {
			t.Fatal(err)
		}
		written, err := doc.Bytes()
		if err != nil {
			return
		}
		if doc, err = Parse("file", written); err == nil {
			err = doc.Decode(&after)
		}
		before["added key"] = "new"
		want, _ := json.Marshal(before)
		if got, _ := json.Marshal(after); err != nil || string(got) != string(want) {
			t.Fatalf("%s came back as %s, %v, from:\n%s", want, got, err, written)
		}
	})
}
