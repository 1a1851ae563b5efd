package apps

import (
	"encoding/json"
	"slices"
	"testing"
)

func TestParseKey(t *testing.T) {
	for key, want := range map[string][]string{
		"a": {"a"}, `a.b[0][1].c\.d`: {"a", "b", "[0]", "[1]", "c.d"},
		"": nil, "a..b": nil, "a.": nil, "a[x]": nil, "[0]": nil,
	} {
		if got, err := ParseKey(key); !slices.Equal(got, want) || (err == nil) != (want != nil) {
			t.Errorf("%q: got %q, %v", key, got, err)
		}
	}
}

func TestHasFindsWhatWasPut(t *testing.T) {
	values := Put(nil, []string{"users", "[1]", "password"}, "x")
	for item, want := range map[string]bool{"[0]": false, "[1]": true, "[2]": false} {
		if Has(values, []string{"users", item, "password"}) != want {
			t.Errorf("item %s: want %t", item, want)
		}
	}
}

func TestAHugeIndexIsOnlyAKey(t *testing.T) {
	got, _ := json.Marshal(Put(nil, []string{"a", "[99999999999999]"}, 1))
	if string(got) != `{"a":{"[99999999999999]":1}}` {
		t.Errorf("got %s", got)
	}
}
