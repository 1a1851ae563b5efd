package compose

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"dodo/store/util/text"
)

// settings are the app's values.
type settings struct {
	Services map[string]serviceSettings `json:"services"`
	Volumes  map[string]volumeSettings  `json:"volumes"`
	// These have come as Input.Given, and among Input.Files.
	Env   json.RawMessage `json:"env"`
	Files json.RawMessage `json:"files"`
}

// serviceSettings are what an app's file can say about a service, so that the compose file can stay as it is.
type serviceSettings struct {
	Replicas *int   `json:"replicas"`
	Memory   string `json:"memory"`
	User     string `json:"user"`
	// Once says whether it runs to an end, where the file leaves that in doubt.
	Once *bool `json:"once"`
}

// volumeSettings are the same for a volume.
type volumeSettings struct {
	Size string `json:"size"`
}

func (t *translation) readSettings() {
	if len(t.Values) == 0 {
		return
	}
	decoder := json.NewDecoder(bytes.NewReader(t.Values))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&t.settings); err != nil {
		t.refuseSetting("the app's values do not fit a compose file: "+strings.TrimPrefix(err.Error(), "json: "),
			"it takes env.NAME, volumes.NAME.size, and services.NAME with replicas, memory, user or once")
	}
}

// checkSettings refuses those for a service or a volume that is not there, which would do nothing.
func (t *translation) checkSettings() {
	for _, name := range sortedKeys(t.settings.Services) {
		if t.services[name] == nil {
			t.refuseSetting(fmt.Sprintf("the compose file has no service %q", name),
				"it has "+strings.Join(sortedKeys(t.services), ", ")+"; drop the setting with --unset services."+name)
		}
	}
	for _, name := range sortedKeys(t.settings.Volumes) {
		// The volumes of an image are not known before its first release.
		ofImage := slices.ContainsFunc(slices.Collect(maps.Values(t.services)), func(s *service) bool {
			return strings.HasPrefix(name, s.label+"-")
		})
		if t.claims[name] == "" && !ofImage {
			t.refuseSetting(fmt.Sprintf("the app has no volume %q", name),
				"it has "+cmp.Or(strings.Join(sortedKeys(t.claims), ", "), "none")+
					"; drop the setting with --unset volumes."+name)
		}
	}
	t.checkMountsUsed()
}

func (t *translation) refuseSetting(cause, hint string) {
	t.refusals = append(t.refusals, Refusal{Cause: cause, Hint: hint})
}

// amount reads a setting that is a number of bytes.
func (t *translation) amount(typed, setting string) resource.Quantity {
	amount, err := resource.ParseQuantity(typed)
	if err != nil || amount.Cmp(resource.MustParse("1Mi")) < 0 {
		t.refuseSetting(fmt.Sprintf("%s cannot be %q", setting, text.Shorten(typed, 30)), "write it like 512Mi or 20Gi")
	}
	return amount
}
