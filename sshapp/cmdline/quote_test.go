package cmdline

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// The dashboard's command, pasted into a shell, must mean what the dashboard ran.
func TestAShownCommandSurvivesShellAndSSH(t *testing.T) {
	words := []string{"app", "--set", "message=it's $HOME, `id` and \"more\"!", "a b", `C:\dir`, "", "{\"k\":[1]}", "*"}
	sent, err := exec.Command("sh", "-c", `ssh() { shift; printf %s "$*"; }; `+Typed(words)).Output()
	if err != nil {
		t.Fatal(err)
	}
	got, err := Split(string(sent))
	if err != nil || !slices.Equal(got, words) || string(sent) != Join(words) {
		t.Errorf("the shell sent %s, which means %s (%v)", sent, strings.Join(got, "|"), err)
	}
}
