package admincmd

import (
	"github.com/spf13/cobra"

	"dodo/provision/doctor"
	"dodo/sshapp/cli/command"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

var findingMarks = map[string]string{doctor.Fine: "✓", doctor.Warning: "!", doctor.Problem: "✗"}

// Doctor is the command doctor.
func Doctor(c *command.Call) *cobra.Command {
	return command.New(command.Verb{
		Use: "doctor",
		About: `Check the whole installation, and say how to fix what is wrong (server admins only)
It exits 1 for a problem, and 0 for a warning.`,
		Example: "doctor",
		Run: func([]string) error {
			findings, err := c.Services.Doctor.Examine(c.Ctx, c.Actor)
			if err != nil {
				return err
			}
			var rows [][]string
			problems := 0
			for _, f := range findings {
				rows = append(rows, []string{findingMarks[f.Result] + " " + f.Area, f.Text})
				if f.Fix != "" {
					rows = append(rows, []string{"    fix:", f.Fix})
				}
				if f.Result == doctor.Problem {
					problems++
				}
			}
			c.Result(findings, func() { c.Table(rows) })
			if problems > 0 {
				return command.Outcome(errs.Failed.Errorf("found %s", text.Count(problems, "problem")))
			}
			return nil
		},
	})
}
