// Package yamldoc reads YAML strictly, with errors that name file and line,
// and edits it without losing comments or the order of keys.
package yamldoc

import (
	"bytes"
	"errors"
	"io"
	"slices"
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
		return nil, d.wrapAt(0, err)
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
			return nil, d.errorAt(doc.Line, "a second YAML document starts here").hint("the file must hold one")
		case doc.Content[0].Kind != yaml.MappingNode:
			if cause := pasted(doc.Content[0].Value); cause != nil {
				return nil, d.wrapAt(doc.Content[0].Line, cause)
			}
			return nil, d.errorAt(doc.Content[0].Line, "expected lines of the form `key: value`")
		default:
			d.doc, seen = doc, true
		}
	}
}

func (d *Doc) root() *yaml.Node { return d.doc.Content[0] }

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

// expansion counts what a file holds with its aliases expanded.
type expansion struct{ nodes, text int }

// checkShape refuses duplicate keys, and aliases that expand without bound.
func (d *Doc) checkShape(n *yaml.Node, depth int, total *expansion) error {
	total.nodes++
	total.text += len(resolve(n).Value)
	if total.nodes > maxNodes {
		return d.errorAt(n.Line, "the file expands to more than %d values", maxNodes).hint("use fewer aliases")
	}
	if total.text > maxText {
		return d.errorAt(n.Line, "the file expands to more than the limit of %s", text.Size(maxText)).
			hint("use fewer aliases")
	}
	if depth > MaxDepth {
		return d.errorAt(n.Line, "values are nested deeper than the limit of %d levels", MaxDepth)
	}
	n = resolve(n)
	seen := map[string]int{}
	for i, item := range n.Content {
		if n.Kind == yaml.MappingNode && i%2 == 0 {
			if err := d.checkKey(item, seen); err != nil {
				return err
			}
		}
		if err := d.checkShape(item, depth+1, total); err != nil {
			return err
		}
	}
	return nil
}

// checkKey refuses a key that is no plain text, or is in seen, to which it adds the key's line.
func (d *Doc) checkKey(key *yaml.Node, seen map[string]int) error {
	if key.Kind != yaml.ScalarNode {
		return d.errorAt(key.Line, "a key must be plain text").hint("quote a value that starts with {")
	}
	// It looks like indentation, and YAML takes it for part of the key.
	if key.Style == 0 && strings.HasPrefix(key.Value, noBreakSpace) {
		return d.wrapAt(key.Line, errNoBreakSpace)
	}
	if first, ok := seen[key.Value]; ok {
		return d.errorAt(key.Line, "duplicate key %q, first on line %d", key.Value, first).hint("keep one")
	}
	seen[key.Value] = key.Line
	return nil
}

// Keys lists those of the mapping at path, in the file's order.
func (d *Doc) Keys(path ...string) (keys []string) {
	n := d.root()
	for _, step := range path {
		if _, n = child(n, step); n == nil {
			return nil
		}
	}
	n = resolve(n)
	for i := 0; n.Kind == yaml.MappingNode && i < len(n.Content); i += 2 {
		keys = append(keys, n.Content[i].Value)
	}
	return keys
}

// Untag takes a tag such as !reset off the values of keys, and returns their paths.
func (d *Doc) Untag(tag string) [][]string { return untag(d.root(), tag, nil) }

func untag(n *yaml.Node, tag string, path []string) (found [][]string) {
	for i := 0; n.Kind == yaml.MappingNode && i < len(n.Content); i += 2 {
		value, at := n.Content[i+1], append(slices.Clip(path), n.Content[i].Value)
		if value.Tag == tag {
			value.Tag, found = "", append(found, at)
			value.Tag = value.ShortTag()
		}
		found = append(found, untag(value, tag, at)...)
	}
	return found
}
