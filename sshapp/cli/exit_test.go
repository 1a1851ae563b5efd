package cli_test

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"dodo/sshapp/cli"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/term"
	"dodo/store"
	"dodo/store/util/errs"
)

func TestReport(t *testing.T) {
	full := fmt.Errorf("commit: %w", syscall.ENOSPC)
	fullJSON := `{"error":"` + full.Error() + `","hint":"` + store.FullAdvice + `","code":"disk_full"}` + "\n"
	mistyped := command.Mistyped(errs.Invalid.Errorf("no such role").Hint("use read"))
	for _, test := range []struct {
		err        error
		exit       int
		text, json string
	}{
		{nil, 0, "", ""},
		{command.Outcome(command.ExitStatus(7)), 7, "", ""},
		{full, 1, "error: " + full.Error() + "; " + store.FullAdvice + "\n", fullJSON},
		{errors.New("plain"), 1, "error: plain\n", `{"error":"plain","hint":"","code":"failed"}` + "\n"},
		{mistyped, 2, "error: no such role; use read\n",
			`{"error":"no such role","hint":"use read","code":"usage"}` + "\n"},
	} {
		for asJSON, want := range map[bool]string{false: test.text, true: test.json} {
			var stderr strings.Builder
			exit := cli.Report(&term.Console{Err: &stderr, JSON: asJSON}, test.err)
			if exit != test.exit || stderr.String() != want {
				t.Errorf("%v: got exit code %d and %q, want %q", test.err, exit, &stderr, want)
			}
		}
	}
}
