package selector

import (
	"strings"
	"testing"
)

func TestASelectorMatchesLabels(t *testing.T) {
	set := map[string]string{"region": "eu"}
	for selector, want := range map[string]bool{All: true, "region=eu": true, "region!=eu": false} {
		got, err := Matches(selector, set)
		if got != want || err != nil {
			t.Errorf("%s: got %v, %v", selector, got, err)
		}
	}
}

func TestWhatIsNoSelectorOrLabelIsRefused(t *testing.T) {
	_, ofName := Matches("region", nil)
	for want, err := range map[string]error{"is not a selector": ofName, "is not a label": CheckLabel("region", "")} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
