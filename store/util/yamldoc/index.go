package yamldoc

import (
	"strconv"

	"go.yaml.in/yaml/v3"
)

type entry struct{ key, value *yaml.Node }

// entries returns those of a mapping by name, so that many edits of a large one need not each search it.
// An edit that changes the mapping changes the result too, or drops it from d.index.
func (d *Doc) entries(mapping *yaml.Node) map[string]entry {
	if known, ok := d.index[mapping]; ok && 2*len(known) == len(mapping.Content) {
		return known
	}
	known := make(map[string]entry, len(mapping.Content)/2)
	for i := 0; i < len(mapping.Content); i += 2 {
		known[mapping.Content[i].Value] = entry{mapping.Content[i], mapping.Content[i+1]}
	}
	d.index[mapping] = known
	return known
}

// find follows one step of an edit's path: a key, or an item such as "[2]". An item is its own key.
func (d *Doc) find(n *yaml.Node, step string) (key, value *yaml.Node) {
	n = resolve(n)
	if n.Kind == yaml.MappingNode {
		found := d.entries(n)[step]
		return found.key, found.value
	}
	if index, isItem := Index(step); isItem {
		return child(n, strconv.Itoa(index))
	}
	return nil, nil
}
