package provision

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"dodo/apps"
	"dodo/store"
	"dodo/store/util/text"
)

// keptCharts returns the digests of the kept charts that some apps run or are to run, with those apps' keys.
func keptCharts(tx *store.Tx, prefixes []string) map[string][]string {
	users := map[string][]string{}
	for _, prefix := range prefixes {
		for key, record := range store.Apps.Scan(tx, prefix) {
			for _, revision := range []store.Revision{record.Desired, record.Applied} {
				// A chart in the repository is not kept apart from it.
				if revision.Digest != "" && !strings.HasPrefix(revision.Source, apps.ChartDir) {
					users[revision.Digest] = append(users[revision.Digest], key)
				}
			}
		}
	}
	return users
}

// noteDamagedCharts enters in a manifest each app whose kept chart is missing or has changed.
func noteDamagedCharts(st *store.Store, users map[string][]string, m Manifest) {
	for digest, keys := range users {
		_, err := st.Chart(digest)
		if err == nil {
			continue
		}
		why := text.FirstLine(err.Error())
		if errors.Is(err, fs.ErrNotExist) {
			why = "its kept copy is missing or corrupt"
		}
		for _, key := range keys {
			m.Damaged["the chart of "+key] = why
		}
	}
}

// lacking lists what a backup should hold and does not. It is empty for a whole one.
func lacking(m Manifest) string {
	var list []string
	for _, what := range slices.Sorted(maps.Keys(m.Damaged)) {
		list = append(list, fmt.Sprintf("a sound copy of %s (%s)", what, m.Damaged[what]))
	}
	for _, app := range slices.Sorted(maps.Keys(m.LeftOut)) {
		if why := m.LeftOut[app]; why != reasonRemoved && why != reasonNotAsked {
			list = append(list, fmt.Sprintf("the data of %s (%s)", app, why))
		}
	}
	return text.Shorten(strings.Join(list, ", "), 1000)
}
