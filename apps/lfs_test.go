package apps

import (
	"strings"
	"testing"

	"dodo/store/util/expect"
)

func refusalOfPointers(archive []byte) error {
	chart, err := OpenChart(archive)
	if err != nil {
		return err
	}
	return chart.CheckNoPointers()
}

func TestAPointerIsFoundAtAnyDepth(t *testing.T) {
	pointer := "version https://git-lfs.github.com/spec/v1\noid sha256:" + strings.Repeat("a", 64) + "\nsize 12\n"
	const meta = "name: c"
	sub := string(expect.Archive(t, "s/Chart.yaml", meta, "s/files/a.png", pointer))
	for _, c := range [][3]string{
		{"files/a.png", pointer, `"files/a.png" is a Git LFS pointer`},
		{"files/a.png", strings.ReplaceAll(pointer, "\n", "\r\n"), `"files/a.png" is a Git LFS pointer`},
		{"charts/s.tgz", pointer, `"charts/s.tgz" is a Git LFS pointer`},
		{"charts/s.tgz", sub, `"charts/s.tgz/files/a.png" is a Git LFS pointer`},
		{"Chart.yaml", pointer, "Chart.yaml is a Git LFS pointer"},
		{"README.md", "A pointer looks like this:\n" + pointer, ""},
	} {
		err := refusalOfPointers(expect.Archive(t, "c/Chart.yaml", meta, "c/"+c[0], c[1]))
		if (err == nil) != (c[2] == "") || err != nil && !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s: got %v, want %q", c[0], err, c[2])
		}
	}
}
