package pages

import (
	"net/url"
	"reflect"
	"strings"
	"testing"

	"dodo/apps"
	"dodo/store"
)

func TestASaveChangesOnlyWhatThePersonChanged(t *testing.T) {
	form := func(auth, message, debug string, groups ...string) apps.Form {
		return apps.Form{Installed: true, Network: apps.Public, Auth: auth, Groups: groups, Fields: []apps.Field{
			{Name: "message", Value: message}, {Name: "debug", Value: debug, Kind: apps.FlagField},
			{Name: "page", Value: "one\r\ntwo\n", Kind: apps.LongField},
		}}
	}
	// The page showed the form below, and a browser sends this if nothing is touched.
	untouched := url.Values{
		"network": {"public"}, "auth": {"off"}, "set.message": {"hi"}, "set.page": {"one\r\ntwo\r\n"},
	}
	for name, digest := range settingsOf(form("off", "hi", "false")).digests() {
		untouched.Set(wasPrefix+name, digest)
	}
	withoutMessage := form("off", "hi", "false")
	withoutMessage.Fields = withoutMessage.Fields[1:]
	for what, c := range map[string]struct {
		current  apps.Form
		typed    []string
		want     apps.Form
		conflict string
	}{
		"nothing": {form("off", "hi", "false"), nil, form("off", "hi", "false"), ""},
		"ticks": {
			form("off", "hi", "false"), []string{"set.debug", "true", "group", "crew"},
			form("off", "hi", "true", "crew"), "",
		},
		"another's stays": {
			form("required", "hi", "true", "crew"), []string{"set.message", "mine"},
			form("required", "mine", "true", "crew"), "",
		},
		"the same change": {
			form("off", "mine", "false"), []string{"set.message", "mine"},
			form("off", "mine", "false"), "",
		},
		"both have": {
			form("required", "hi", "false"), []string{"auth", "optional"},
			form("optional", "hi", "false"), `Sign-in was set to "required"`,
		},
		"a field has gone": {
			withoutMessage, []string{"set.message", "mine"},
			withoutMessage, "Message cannot be set here",
		},
	} {
		got, err := merge(c.current, with(untouched, c.typed...))
		if !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v, want %+v", what, got, c.want)
		}
		if (err != nil) != (c.conflict != "") || err != nil && !strings.Contains(err.Error(), c.conflict) {
			t.Errorf("%s: got %v, want the conflict %q", what, err, c.conflict)
		}
	}
}

func TestTagsAreTrue(t *testing.T) {
	site := []string{wikiURL}
	for _, c := range []struct {
		app  App
		want string
	}{
		{App{URLs: site, InGroups: true, HasPorts: true, HasExempt: true}, ""},
		{App{URLs: site, InGroups: true, Auth: store.AuthRequired}, "sign-in"},
		{
			App{URLs: site, InGroups: true, Auth: store.AuthRequired, HasExempt: true, HasPorts: true},
			"sign-in, open paths, open ports",
		},
		{App{URLs: site, Auth: store.AuthRequired}, "locked"},
		{App{URLs: site, Auth: store.AuthOptional}, "guest"},
		{App{URLs: site}, "guest"},
		{App{Private: true}, "private, locked"},
		{App{Private: true, InGroups: true, HasPorts: true}, "private, open ports"},
	} {
		var words []string
		for _, tag := range c.app.Tags() {
			words = append(words, tag.Word)
		}
		if got := strings.Join(words, ", "); got != c.want {
			t.Errorf("%+v has the tags %q, want %q", c.app, got, c.want)
		}
	}
}
