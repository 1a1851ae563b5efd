package apps

import (
	"encoding/json"
	"slices"
	"testing"
)

func TestParseKey(t *testing.T) {
	for key, want := range map[string][]string{
		"a": {"a"}, `a.b[0][1].c\.d`: {"a", "b", "[0]", "[1]", "c.d"}, "": nil, "a..b": nil, "a.": nil, "a[x]": nil, "[0]": nil,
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

func TestValueIsTypedByTheSchema(t *testing.T) {
	var schema Schema
	_ = json.Unmarshal([]byte(`{"additionalProperties": false, "properties": {"text": {"type": "string"}, "ratio": {"type": "number"},
		"tags": {"type": ["array", "null"], "items": {"type": "string"}}, "labels": {"type": "object"}}}`), &schema)
	for _, c := range [][3]string{
		{"text", "true", `"true"`}, {"text", "{a,b}", `"{a,b}"`}, {"ratio", "0.5", "0.5"},
		{"tags", "{1,b}", `["1","b"]`}, {"tags", `["a,b"]`, `["a,b"]`}, {"labels", `{"a": "b"}`, `{"a":"b"}`},
		{"other", "12", "12"}, {"other", "012", `"012"`}, {"other", "1.10", `"1.10"`}, {"other", "a,b=c", `"a,b=c"`},
		{"other", `{"a":1,"b":2}`, `"{\"a\":1,\"b\":2}"`}, {"other", "null", "null"},
	} {
		if got, _ := json.Marshal(schema.Value([]string{c[0]}, c[1])); string(got) != c[2] {
			t.Errorf("%s=%s: got %s, want %s", c[0], c[1], got, c[2])
		}
	}
}

func TestAHugeIndexIsOnlyAKey(t *testing.T) {
	got, _ := json.Marshal(Put(nil, []string{"a", "[99999999999999]"}, 1))
	if string(got) != `{"a":{"[99999999999999]":1}}` {
		t.Errorf("got %s", got)
	}
}
