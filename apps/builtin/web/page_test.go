package web

import (
	"errors"
	"testing"

	"dodo/store/util/errs"
)

func TestAPageShowsNoSSHCommand(t *testing.T) {
	missing := errs.NotFound.Errorf("there is no such app")
	forShell := missing.Hint("list them with: ssh dodo app list home")
	for err, want := range map[error]string{
		missing.Hint("check its name"): "There is no such app; check its name.",
		forShell:                       "There is no such app.",
		forShell.PageHint("pick one on the list"): "There is no such app; pick one on the list.",
		errors.Join(forShell, forShell):           "There is no such app.\nThere is no such app.",
	} {
		if got := sentence(err); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
