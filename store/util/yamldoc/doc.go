// Package yamldoc reads YAML strictly, with errors that name file and line,
// and edits it without losing comments or the order of keys.
package yamldoc

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"dodo/store/util/text"
)

// The largest public charts' values have about 10,000 nodes and 12 levels.
const (
	maxSize  = 1 << 20
	maxNodes = 200000
	// maxText bounds the text with aliases expanded.
	maxText = 16 << 20
)

// MaxDepth is how deep values may be nested.
const MaxDepth = 64

// Error is a mistake at a place in a file. Line is 0 if it is unknown.
type Error struct {
	File  string
	Line  int
	Cause string
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return fmt.Sprintf("%s: %s", e.File, e.Cause)
	}
	return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Cause)
}

// Doc is a YAML file whose top level is a mapping.
type Doc struct {
	name  string
	doc   *yaml.Node
	lines []string
	crlf  bool
	index map[*yaml.Node]map[string]entry
}

// New returns an empty document.
func New(name string) *Doc {
	empty := &yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{{Kind: yaml.MappingNode}}}
	return &Doc{name: name, doc: empty, index: map[*yaml.Node]map[string]entry{}}
}

// Parse reads a file, however an editor encoded it.
func Parse(name string, data []byte) (*Doc, error) {
	d := New(name)
	if len(data) > maxSize {
		return nil, d.errorAt(0, "the file is larger than the limit of %d MiB", maxSize>>20)
	}
	source, err := text.Decode(data)
	if err != nil {
		return nil, d.errorAt(0, "%v", err)
	}
	d.lines, d.crlf = strings.Split(source, "\n"), bytes.Contains(data, []byte("\r\n"))
	decoder := yaml.NewDecoder(strings.NewReader(source))
	for seen := false; ; {
		doc := new(yaml.Node)
		switch err := decoder.Decode(doc); {
		case errors.Is(err, io.EOF):
			return d, d.checkShape(d.root(), 0, new(expansion))
		case err != nil:
			return nil, d.syntaxError(err)
		case doc.Content[0].Tag == "!!null":
		case seen:
			return nil, d.errorAt(doc.Line, "a second YAML document starts here; the file must hold one")
		case doc.Content[0].Kind != yaml.MappingNode:
			return nil, d.errorAt(doc.Content[0].Line, "%s", cmp.Or(pasted(doc.Content[0].Value), "expected lines of the form `key: value`"))
		default:
			d.doc, seen = doc, true
		}
	}
}

func (d *Doc) root() *yaml.Node { return d.doc.Content[0] }

func (d *Doc) errorAt(line int, format string, args ...any) error {
	return &Error{File: d.name, Line: line, Cause: fmt.Sprintf(format, args...)}
}

// Errorf returns an error at the key that path leads to, or as near as it gets.
func (d *Doc) Errorf(path []string, format string, args ...any) error {
	n, line := d.root(), min(1, len(d.lines))
	for _, step := range path {
		key, value := child(n, step)
		if value == nil {
			break
		}
		n, line = value, key.Line
	}
	return d.errorAt(line, format, args...)
}

// child finds a mapping's key or a list's item; an item is its own key.
func child(n *yaml.Node, step string) (key, value *yaml.Node) {
	n = resolve(n)
	if i, err := strconv.Atoi(step); err == nil && n.Kind == yaml.SequenceNode && i >= 0 && i < len(n.Content) {
		return n.Content[i], n.Content[i]
	}
	for i := 0; n.Kind == yaml.MappingNode && i < len(n.Content); i += 2 {
		if n.Content[i].Value == step {
			return n.Content[i], n.Content[i+1]
		}
	}
	return nil, nil
}

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

var parserError = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

func (d *Doc) syntaxError(err error) error {
	line, cause := 1, err.Error()
	if m := parserError.FindStringSubmatch(cause); m != nil {
		cause = cause[len(m[0]):]
		if m[1] != "" {
			line, _ = strconv.Atoi(m[1])
		}
	}
	// The parser often names the line where the block around a mistake starts.
	// The mistake is on the first line that brings the same complaint.
	candidates := min(len(d.lines)-line+1, 200)
	offset := sort.Search(candidates, func(i int) bool {
		var node yaml.Node
		err := yaml.Unmarshal([]byte(strings.Join(d.lines[:line+i], "\n")), &node)
		return err != nil && strings.HasSuffix(err.Error(), cause)
	})
	if offset < candidates {
		line += offset
	}
	if line <= len(d.lines) && strings.HasPrefix(strings.TrimLeft(d.lines[line-1], " "), "\t") {
		return d.errorAt(line, "a tab indents this line; YAML takes spaces only")
	}
	for n := min(line, len(d.lines)); n > 0 && n >= line-1; n-- {
		if cause := pasted(d.lines[n-1]); cause != "" {
			return d.errorAt(n, "%s", cause)
		}
	}
	return d.errorAt(line, "not valid YAML: %s; check the indentation, and quote text that holds : # { [ or *", cause)
}

const noBreakSpace = "\u00a0"

// pasted names what a line has brought along from a web page or from Git LFS, if anything.
func pasted(line string) string {
	switch line = strings.TrimLeft(line, " -"); {
	case strings.HasPrefix(line, "```"):
		return "``` is Markdown, not YAML; remove those lines"
	case strings.HasPrefix(line, "version https://git-lfs."):
		return "this is a Git LFS pointer, not the file itself; run `git lfs pull`, and keep the file out of Git LFS"
	case strings.HasPrefix(line, noBreakSpace), strings.Contains(line, ":"+noBreakSpace):
		return "this line has a no-break space, as text from a web page does; type a plain space in its place"
	}
	return ""
}

// expansion counts what a file holds with its aliases expanded.
type expansion struct{ nodes, text int }

// checkShape refuses duplicate keys, and aliases that expand without bound.
func (d *Doc) checkShape(n *yaml.Node, depth int, total *expansion) error {
	total.nodes++
	total.text += len(resolve(n).Value)
	if total.nodes > maxNodes {
		return d.errorAt(n.Line, "the file expands to more than %d values; use fewer aliases", maxNodes)
	}
	if total.text > maxText {
		return d.errorAt(n.Line, "the file expands to more than the limit of %s; use fewer aliases", text.Size(maxText))
	}
	if depth > MaxDepth {
		return d.errorAt(n.Line, "values are nested deeper than the limit of %d levels", MaxDepth)
	}
	n = resolve(n)
	seen := map[string]int{}
	for i, item := range n.Content {
		if n.Kind == yaml.MappingNode && i%2 == 0 {
			if item.Kind != yaml.ScalarNode {
				return d.errorAt(item.Line, "a key must be plain text; quote a value that starts with {")
			}
			// It looks like indentation, and YAML takes it for part of the key.
			if item.Style == 0 && strings.HasPrefix(item.Value, noBreakSpace) {
				return d.errorAt(item.Line, "%s", pasted(item.Value))
			}
			if first, ok := seen[item.Value]; ok {
				return d.errorAt(item.Line, "duplicate key %q, first on line %d; keep one", item.Value, first)
			}
			seen[item.Value] = item.Line
		}
		if err := d.checkShape(item, depth+1, total); err != nil {
			return err
		}
	}
	return nil
}
