package yamldoc

import (
	"context"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Removed is a value for Merge that takes its key out, with any mappings above it that this empties.
type Removed struct{}

// Merge sets each leaf of values under a top-level key, so that what the file holds beside them stays.
func (d *Doc) Merge(ctx context.Context, key string, values map[string]any) error {
	if len(values) == 0 {
		return nil
	}
	clear(d.index)
	return merge(ctx, d.root(), map[string]any{key: values})
}

func merge(ctx context.Context, n *yaml.Node, values map[string]any) error {
	open(n, yaml.MappingNode)
	places := make(map[string]int, len(n.Content)/2)
	for i := 0; i < len(n.Content); i += 2 {
		places[n.Content[i].Value] = i
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		i, exists := places[name]
		if !exists {
			i = len(n.Content)
			n.Content = append(n.Content, keyNode(name), nullNode())
		}
		stays, err := mergeValue(ctx, n.Content[i], n.Content[i+1], values[name])
		if err != nil {
			return err
		}
		if !stays {
			n.Content[i], n.Content[i+1] = nil, nil
		}
	}
	n.Content = slices.DeleteFunc(n.Content, func(item *yaml.Node) bool { return item == nil })
	return nil
}

func mergeValue(ctx context.Context, key, n *yaml.Node, value any) (stays bool, err error) {
	if _, isRemoved := value.(Removed); isRemoved {
		return false, nil
	}
	if below, _ := value.(map[string]any); len(below) > 0 {
		liftComment(key, n)
		err := merge(ctx, n, below)
		return len(n.Content) > 0, err
	}
	fresh, err := valueNode(ctx, value)
	if err != nil {
		return false, err
	}
	if fresh.Kind != yaml.ScalarNode {
		liftComment(key, n)
	}
	replace(n, fresh)
	return true, nil
}

func keyNode(name string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: name}
}

func nullNode() *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"} }

// valueNode spells a value. It goes through lists and mappings itself, to reach the text in them.
func valueNode(ctx context.Context, value any) (*yaml.Node, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	n := new(yaml.Node)
	switch value := value.(type) {
	case string:
		// The encoder damages a block of text that starts with white space.
		if strings.Contains(value, "\n") && strings.TrimSpace(value[:1]) == "" {
			return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: value}, nil
		}
	case map[string]any:
		return n, merge(ctx, n, value)
	case []any:
		n.Kind = yaml.SequenceNode
		for _, item := range value {
			spelled, err := valueNode(ctx, item)
			if err != nil {
				return nil, err
			}
			n.Content = append(n.Content, spelled)
		}
		return n, nil
	}
	return n, n.Encode(value)
}
