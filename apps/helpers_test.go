package apps

import (
	"slices"
	"strings"
	"testing"

	"dodo/store/util/errs"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantRefusal(t *testing.T, err error, code errs.Code, reason string) {
	t.Helper()
	if errs.CodeOf(err) != code || !strings.Contains(err.Error(), reason) {
		t.Errorf("got %v (%s), want %q (%s)", err, errs.CodeOf(err), reason, code)
	}
}

// chartOf opens the chart "c", with more files from pairs of name and content.
func chartOf(t *testing.T, pairs ...string) *Chart {
	t.Helper()
	files := map[string][]byte{"Chart.yaml": []byte("name: c\nversion: 1.10.0\n")}
	for pair := range slices.Chunk(pairs, 2) {
		files[pair[0]] = []byte(pair[1])
	}
	archive, err := Pack(files)
	must(t, err)
	chart, err := OpenChart(archive)
	must(t, err)
	return chart
}

// fileOf parses an app's file, whose first line is its source.
func fileOf(t *testing.T, rest string) *File {
	t.Helper()
	file, err := Parse("a.yaml", []byte("source: c\n"+rest))
	must(t, err)
	return file
}
