package apps

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"dodo/store/util/expect"
	"dodo/store/util/yamldoc"
)

// rereadValues writes a document out, and reads it again.
func rereadValues(doc *yamldoc.Doc) (file []byte, values yamldoc.Values, err error) {
	file, err = doc.Bytes()
	if err != nil {
		return nil, nil, err
	}
	doc, err = yamldoc.Parse("app", file)
	if err != nil {
		return file, nil, err
	}
	err = doc.Decode(&values)
	return file, values, err
}

// What --set says is what the app's file then holds.
func FuzzSet(f *testing.F) {
	for _, seed := range [][2]string{
		{"a.b[0].c", "{1,x}"}, {`labels.a\.b`, "yes"}, {"o", `{"a": [1.5, null]}`}, {"s", " a\n b"}, {"x", "007"},
	} {
		f.Add(seed[0], seed[1])
	}
	schema := &Schema{Properties: map[string]*Schema{"o": {Type: typeList{"object"}}, "s": {Type: typeList{"string"}}}}
	f.Fuzz(func(t *testing.T, key, raw string) {
		path, err := ParseKey(key)
		// Only a command that is UTF-8 gets this far.
		if err != nil || !utf8.ValidString(key) || !utf8.ValidString(raw) {
			return
		}
		if again, err := ParseKey(SpellKey(path)); err != nil || !slices.Equal(again, path) {
			t.Fatalf("the key %q came back as %q, %v", path, again, err)
		}
		doc, value := yamldoc.New("app"), AsSet((&Chart{Inputs: schema}).Setter().Value(path, raw))
		if err := doc.Set(append([]string{"values"}, path...), value); err != nil {
			return
		}
		file, got, err := rereadValues(doc)
		if err != nil && strings.Contains(err.Error(), "limit") {
			return
		}
		want, _ := json.Marshal(Put(nil, path, value))
		if have, _ := json.Marshal(got["values"]); err != nil || !bytes.Equal(have, want) {
			t.Fatalf("%s came back as %s, %v, from:\n%s", want, have, err, file)
		}
	})
}

func FuzzParseFile(f *testing.F) {
	f.Add([]byte("source: hello\r\nvalues: {a: 1}\r\nports:\r\n  - {protocol: tcp, port: 80}\r\n"))
	f.Add([]byte("source: hello\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := Parse("app", data)
		placed, ok := errors.AsType[*yamldoc.Error](err)
		if err != nil && (!ok || placed.File != "app") || err == nil && file.Source == "" {
			t.Fatalf("got %+v, %v", file, err)
		}
	})
}

// Archives are fuzzed as their parts, as random bytes would not pass a checksum.
func FuzzChart(f *testing.F) {
	f.Add("c/values.schema.json", `{"properties": {"a": {"type": ["string"], "properties": {"b": null}}}}`, uint(0))
	f.Add("c/dodo.yaml", "websites: [{port: 80}]\ngenerate: {a: password}", uint(0))
	f.Add(`./c\..\x`, "", uint(0))
	f.Add("c/Chart.yaml/a/b", "", uint(0))
	f.Add("c/values.yaml", "a: 1", uint(3))
	f.Fuzz(func(t *testing.T, name, content string, cut uint) {
		archive := expect.Archive(t, "c/Chart.yaml", "name: c", name, content)
		cut %= uint(len(archive))
		archive = archive[:len(archive)-int(cut)]
		if chart, err := OpenChart(archive); err == nil {
			chart.ListInputs()
		}
		files, err := Unpack(archive)
		if err != nil {
			return
		}
		if cut > 0 {
			t.Fatal("an archive that is cut off was read")
		}
		for name := range files {
			if !fs.ValidPath(name) || name == "." || strings.HasPrefix(name, "Chart.yaml/") {
				t.Fatalf("%q cannot go into a repository", name)
			}
		}
		archive, err = Pack(files)
		if err != nil {
			t.Fatal(err)
		}
		if again, err := Unpack(archive); err != nil || !maps.EqualFunc(files, again, bytes.Equal) {
			t.Fatalf("%q came back as %q, %v", files, again, err)
		}
	})
}
