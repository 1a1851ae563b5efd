package yamldoc

import (
	"encoding/json"
	"errors"
	"testing"
)

func parseValues(file []byte) (doc *Doc, values Values, err error) {
	doc, err = Parse("file", file)
	if err != nil {
		return nil, nil, err
	}
	err = doc.Decode(&values)
	return doc, values, err
}

// An edit changes no value but its own.
func FuzzEdit(f *testing.F) {
	for _, seed := range []string{
		"# top\r\na: 1 # one\r\n\r\nb:\r\n    - x\r\n    - {c: yes}\r\n",
		"a: &a {b: 1}\nc:\n  <<: *a\n",
		"a: |+\n  text\n\nb: >\n  folded\n  text\n",
		"a: &a [*a]",
		"",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		doc, before, err := parseValues(file)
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
		_, after, err := parseValues(written)
		before["added key"] = "new"
		want, _ := json.Marshal(before)
		if got, _ := json.Marshal(after); err != nil || string(got) != string(want) {
			t.Fatalf("%s came back as %s, %v, from:\n%s", want, got, err, written)
		}
	})
}
