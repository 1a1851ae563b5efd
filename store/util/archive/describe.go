package archive

import (
	"fmt"
	"maps"
	"slices"

	"dodo/store/util/text"
)

// Describe says in lines what a backup holds and what it leaves out.
func (m Manifest) Describe() []string {
	lines := []string{
		fmt.Sprintf("dodo's keys, users and %s, and the data of %s.",
			text.Count(m.Environments, "environment"), text.Count(len(m.Data), "app")),
		"It leaves out:",
	}
	for _, app := range slices.Sorted(maps.Keys(m.LeftOut)) {
		lines = append(lines, fmt.Sprintf("  - the data of %s: %s", app, m.LeftOut[app]))
	}
	for _, app := range slices.Sorted(maps.Keys(m.Older)) {
		lines = append(lines,
			fmt.Sprintf("  - the data of %s since %s, as its later backups have failed", app, text.Stamp(m.Older[app])))
	}
	lines = append(lines, "  - the server's flags, the files that they name, and the volumes of infrastructure apps")
	if len(m.Damaged) > 0 {
		lines = append(lines, "It is partial, as the server was damaged when it was taken:")
	}
	for _, what := range slices.Sorted(maps.Keys(m.Damaged)) {
		lines = append(lines, fmt.Sprintf("  - %s: %s", what, m.Damaged[what]))
	}
	return lines
}
