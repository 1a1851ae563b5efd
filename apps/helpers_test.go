package apps

import (
	"slices"
	"testing"

	"dodo/store/util/expect"
)

// chartOf opens the chart "c", with more files from pairs of name and content.
func chartOf(t *testing.T, pairs ...string) *Chart {
	t.Helper()
	files := map[string][]byte{"Chart.yaml": []byte("name: c\nversion: 1.10.0\n")}
	for pair := range slices.Chunk(pairs, 2) {
		files[pair[0]] = []byte(pair[1])
	}
	archive, err := Pack(files)
	expect.Must(t, err)
	chart, err := OpenChart(archive)
	expect.Must(t, err)
	return chart
}

// fileOf parses an app's file, whose first line is its source.
func fileOf(t *testing.T, rest string) *File {
	t.Helper()
	file, err := Parse("a.yaml", []byte("source: c\n"+rest))
	expect.Must(t, err)
	return file
}
