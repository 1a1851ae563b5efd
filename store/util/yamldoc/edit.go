package yamldoc

import (
	"bytes"
	"context"
	"crypto/rand"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Set puts value at path, making the mappings on the way. A step such as
// "[2]" is an item of a list. Comments on a replaced value stay.
func (d *Doc) Set(path []string, value any) error {
	fresh, err := valueNode(context.Background(), value)
	if err != nil {
		return err
	}
	n := d.root()
	for i, step := range path {
		index, isItem := Index(step)
		kind := yaml.MappingNode
		if isItem {
			kind = yaml.SequenceNode
		}
		open(n, kind)
		if isItem && index > len(n.Content) {
			return d.errorAt(0, "%s has %d items, so set [%d] before [%d]",
				strings.Join(path[:i], "."), len(n.Content), len(n.Content), index)
		}
		key, next := d.find(n, step)
		if next == nil {
			next = nullNode()
			if !isItem {
				key = keyNode(step)
				d.entries(n)[step] = entry{key, next}
				n.Content = append(n.Content, key)
			}
			n.Content = append(n.Content, next)
		} else if !isItem && (i < len(path)-1 || fresh.Kind != yaml.ScalarNode) {
			liftComment(key, next)
		}
		n = next
	}
	replace(n, fresh)
	delete(d.index, n)
	return nil
}

// open makes n a mapping or a list that can be edited by itself.
func open(n *yaml.Node, kind yaml.Kind) {
	if n.Kind == yaml.AliasNode {
		replace(n, detach(n.Alias))
	}
	if n.Kind != kind || len(n.Content) == 0 {
		replace(n, &yaml.Node{Kind: kind})
	}
}

// liftComment is for a value that becomes a block, whose comment belongs on its key.
func liftComment(key, value *yaml.Node) {
	if value.LineComment != "" && value.Style&yaml.FlowStyle == 0 {
		key.LineComment, value.LineComment = value.LineComment, ""
	}
}

// maxIndex keeps a step from asking for a list that no memory holds.
const maxIndex = 9999

// Index reads a step such as "[2]".
func Index(step string) (int, bool) {
	inner, ok := strings.CutPrefix(step, "[")
	i, err := strconv.Atoi(strings.TrimSuffix(inner, "]"))
	return i, ok && err == nil && i >= 0 && i <= maxIndex
}

func replace(n, with *yaml.Node) {
	with.HeadComment, with.LineComment, with.FootComment = n.HeadComment, n.LineComment, n.FootComment
	with.Anchor, with.Line = n.Anchor, n.Line
	*n = *with
}

// detach copies what an alias names, so that an edit changes one place only.
func detach(n *yaml.Node) *yaml.Node {
	c := &yaml.Node{Kind: n.Kind, Style: n.Style, Tag: n.Tag, Value: n.Value, Alias: n.Alias}
	for _, item := range n.Content {
		c.Content = append(c.Content, detach(item))
	}
	return c
}

// Delete removes the key at path, and mappings above it that this empties. It reports whether there was one.
func (d *Doc) Delete(path ...string) bool { return d.remove(d.root(), path) }

func (d *Doc) remove(n *yaml.Node, path []string) bool {
	if !d.hasKey(n, path) {
		return false
	}
	open(n, resolve(n).Kind)
	key, value := d.find(n, path[0])
	if len(path) > 1 {
		d.remove(value, path[1:])
		// The items that follow an emptied one keep their numbers.
		if len(value.Content) > 0 || n.Kind == yaml.SequenceNode {
			return true
		}
	}
	delete(d.entries(n), path[0])
	i := slices.Index(n.Content, key)
	n.Content = slices.Delete(n.Content, i, i+2)
	return true
}

func (d *Doc) hasKey(n *yaml.Node, path []string) bool {
	_, value := d.find(n, path[0])
	if value == nil || len(path) == 1 {
		return value != nil && resolve(n).Kind == yaml.MappingNode
	}
	return d.hasKey(value, path[1:])
}

// blankMark carries an empty line through the encoder, which would drop it.
// It is random, so that no text can hold it.
var blankMark = "#" + rand.Text()

var blankLines = regexp.MustCompile(`(?m)^\n?[ ]*` + blankMark + `$`)

// Bytes returns the document as UTF-8, with the line ends that it came with.
func (d *Doc) Bytes() ([]byte, error) {
	var buf bytes.Buffer
	encoder := yaml.NewEncoder(&buf)
	encoder.SetIndent(d.indent())
	if err := encoder.Encode(d.marked(d.doc, false)); err != nil {
		return nil, err
	}
	out := blankLines.ReplaceAll(buf.Bytes(), nil)
	if d.crlf {
		out = bytes.ReplaceAll(out, []byte("\n"), []byte("\r\n"))
	}
	if len(out) > maxSize {
		return nil, d.errorAt(0, "with this change %s would be larger than the limit of %d MiB", d.name, maxSize>>20)
	}
	// The encoder damages some rare forms, which must not reach a commit.
	again, err := Parse(d.name, out)
	if err != nil {
		return nil, err
	}
	if !reflect.DeepEqual(helmValue(again.root()), helmValue(d.root())) {
		return nil, d.errorAt(0, "%s cannot be rewritten without changing its other values", d.name).
			hint("edit it in git")
	}
	return out, nil
}

// marked copies n, with a blankMark on each key that follows an empty line.
func (d *Doc) marked(n *yaml.Node, inFlow bool) *yaml.Node {
	c := *n
	c.Content = nil
	if c.Tag == "!!merge" {
		c.Tag = "" // or the encoder spells the tag out
	}
	if inFlow && c.Tag == "!!null" && c.Value == "" {
		c.Value = "null" // or it comes back as empty text
	}
	for i, item := range n.Content {
		item = d.marked(item, inFlow || n.Style&yaml.FlowStyle != 0)
		above := item.Line - 2
		if item.HeadComment != "" {
			above -= strings.Count(item.HeadComment, "\n") + 1
		}
		isKey := n.Kind == yaml.MappingNode && n.Style&yaml.FlowStyle == 0 && i%2 == 0
		followsBlank := above > 0 && above < len(d.lines) && strings.TrimSpace(d.lines[above]) == ""
		if isKey && i > 0 && followsBlank && !keepsBlanks(n.Content[i-1]) {
			item.HeadComment = strings.TrimSuffix(blankMark+"\n"+item.HeadComment, "\n")
		}
		c.Content = append(c.Content, item)
	}
	return &c
}

// keepsBlanks reports whether empty lines after n would become part of its text.
func keepsBlanks(n *yaml.Node) bool {
	if len(n.Content) > 0 {
		return keepsBlanks(n.Content[len(n.Content)-1])
	}
	return strings.HasSuffix(n.Value, "\n\n") || n.Value == "\n"
}

// indent is the number of spaces by which the file indents.
func (d *Doc) indent() int {
	for _, n := range d.root().Content {
		if n.Kind == yaml.MappingNode && n.Style == 0 && len(n.Content) > 0 && n.Content[0].Column > 2 {
			return n.Content[0].Column - 1
		}
	}
	return 2
}
