package cli_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"dodo/sshapp/cli/command"
	"dodo/sshapp/internal/sshtest"
	"dodo/store/util/expect"
)

// twoValues returns two that a flag accepts.
func twoValues(f *pflag.Flag) (first, second string) {
	if choice, ok := f.Value.(command.Choice); ok {
		return choice.Allowed[0], choice.Allowed[1]
	}
	switch f.Value.Type() {
	case "bool":
		return "true", "false"
	case "duration":
		return "1m", "2m"
	case "time":
		return "2026-01-01", "2026-01-02"
	case "ip":
		return "192.0.2.1", "192.0.2.2"
	}
	return "11", "22"
}

func TestEveryRepeatedFlagCountsOrIsRefused(t *testing.T) {
	for _, cmd := range sshtest.Verbs(sshtest.Tree()) {
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			first, second := twoValues(f)
			flags := pflag.NewFlagSet("", pflag.ContinueOnError)
			flags.Var(f.Value, f.Name, "")
			command.RefuseRepeats(flags)
			expect.Must(t, flags.Set(f.Name, first))
			expect.Must(t, flags.Set(f.Name, first))
			err := flags.Set(f.Name, second)
			kept := f.Value.String()
			counts := err == nil && strings.Contains(kept, first) && strings.Contains(kept, second)
			if !counts && (!errors.Is(err, command.ErrRepeated) || strings.Contains(f.Usage, "repeatable")) {
				t.Errorf("--%s of %s ends as %s, with the error %v", f.Name, cmd.CommandPath(), kept, err)
			}
		})
	}
}

// A flag's name has one type of value wherever it stands.
func TestFlagsAgree(t *testing.T) {
	first := map[string]*pflag.Flag{}
	for _, cmd := range sshtest.Verbs(sshtest.Tree()) {
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			if other := first[f.Name]; other == nil {
				first[f.Name] = f
			} else if other.Shorthand != f.Shorthand || (other.NoOptDefVal == "") != (f.NoOptDefVal == "") {
				t.Errorf("--%s of %s differs from another: %q and %q", f.Name, cmd.CommandPath(), f.Usage, other.Usage)
			}
		})
	}
}
