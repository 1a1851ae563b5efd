package pages

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"dodo/store"
	"dodo/store/util/errs"
)

func TestAPageShowsNoCommandOrFlag(t *testing.T) {
	missing := errs.NotFound.Errorf("there is no such app")
	forShell := missing.Hint("list them with: ssh dodo app list home")
	for err, want := range map[error]string{
		missing.Hint("check its name"): "There is no such app; check its name.",
		forShell:                       "There is no such app.",
		forShell.PageHint("pick one on the list"):                  "There is no such app; pick one on the list.",
		missing.Hint("use --publish none"):                         "There is no such app.",
		missing.Hint("set it with --name"):                         "There is no such app; set it in the field Name.",
		errors.New("apps/web.yaml:3: value adminUser is required"): "Admin user is required.",
		errors.New("compose.yaml:3: it is wrong"):                  "compose.yaml:3: it is wrong.",
		errors.Join(forShell, forShell):                            "There is no such app.\nThere is no such app.",
	} {
		if got := sentence(err); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestNotesLeadToThePagesOwnControls(t *testing.T) {
	got := Details{Notes: `Password:      ssh dodo secret get home ntfy.password
Local admin: root, with the password from: ssh dodo secret get home ntfy.adminPassword
To allow that:
  ssh dodo app update home ntfy --set upstream=https://ntfy.sh
From your machine:  ssh -N -L 5432:db.home:5432 dodo
Anybody can call it, unless you add --auth required.`}.ReadNotes()
	want := []string{
		"Password: see Credentials.",
		"Local admin: root, with the password under Credentials.",
		"To allow that, set Upstream to https://ntfy.sh in the settings.",
		"Anybody can call it, unless you require sign-in.",
	}
	forShell := []string{"From your machine: ssh -N -L 5432:db.home:5432 dodo"}
	if !slices.Equal(got.Lines, want) || !slices.Equal(got.ForShell, forShell) {
		t.Errorf("got %q", got)
	}
}

func TestTroubleIsPutInPlainWords(t *testing.T) {
	for trouble, want := range map[Trouble]string{
		{store.OutOfMemory, "pod web-1: container web ran out of memory"}: explanations[store.OutOfMemory],
		{"", "canceled by ana; see: ssh dodo job status 3\nmore"}:         "Canceled by ana.",
		{"", "canceled by ana: Deployment/web is not ready (0/1)"}:        "Canceled by ana: the app has not come up.",
	} {
		if trouble.Plain() != want || !trouble.HasMore() {
			t.Errorf("%q is put as %q", trouble.Detail, trouble.Plain())
		}
	}
}

func TestAJobsProgressNamesNoObject(t *testing.T) {
	step := Task{Title: "Apply", Note: "Deployment/web is not ready (Available: 0/1)"}
	if page := string(render("tasks", []Task{step})); !strings.Contains(page, "the app has not come up</small>") {
		t.Errorf("got %s", page)
	}
}
