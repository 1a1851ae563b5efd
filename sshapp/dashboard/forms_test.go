package dashboard

import (
	"slices"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"

	"dodo/sshapp/cmdline"
)

func TestAFieldRefusesWhatItWouldFlatten(t *testing.T) {
	f := newField("Name", "", "")
	err := f.edit(tea.PasteMsg{Content: "one\ntwo"}, "")
	if err == nil || !strings.Contains(err.Error(), "one short line") || f.flag("--name") != nil {
		t.Errorf("two lines gave %q, %v", f.value(), err)
	}
	err = f.edit(tea.PasteMsg{Content: "one\n"}, "")
	if err != nil || !slices.Equal(f.flag("--name"), []string{"--name", "one"}) {
		t.Errorf("one line gave %q, %v", f.value(), err)
	}
}

func TestAPurgeNeedsTheAppsName(t *testing.T) {
	form := new(dashboard).removeForm("home", "wiki").(*formPage)
	form.update(nil, "right")
	if got := cmdline.Join(form.words()); got != "app remove home wiki --purge" {
		t.Errorf("the command is %s", got)
	}
	form.update(nil, "enter")
	if form.busy || form.err == nil || !strings.Contains(form.err.Error(), "type wiki beside Confirm") {
		t.Errorf("with no name it gave %v", form.err)
	}
	form.update(nil, "tab")
	form.update(tea.PasteMsg{Content: "wiki"}, "")
	if err := form.check(); err != nil {
		t.Error(err)
	}
}
