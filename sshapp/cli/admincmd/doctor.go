package admincmd

import (
	"fmt"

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
			report := doctorsReport{Call: c}
			err := c.Services.Doctor.Examine(c.Ctx, c.Actor, doctor.Report{Found: report.add, Waiting: report.wait})
			if err != nil {
				return err
			}
			c.Result(report.findings, func() {}) // the text is out already
			if report.problems > 0 {
				return command.Outcome(errs.Failed.Errorf("found %s", text.Count(report.problems, "problem")))
			}
			return nil
		},
	})
}

// doctorsReport prints each finding as it comes. JSON is one list, and so comes at the end.
type doctorsReport struct {
	*command.Call
	findings []doctor.Finding
	problems int
}

func (r *doctorsReport) add(f doctor.Finding) {
	r.findings = append(r.findings, f)
	if f.Result == doctor.Problem {
		r.problems++
	}
	if r.JSON || r.Ctx.Err() != nil {
		return
	}
	const row = "%-16s%s"
	r.Status("")
	r.Printf(row, findingMarks[f.Result]+" "+f.Area, text.Line(f.Text))
	if f.Fix != "" {
		r.Printf(row, "    fix:", text.Line(f.Fix))
	}
}

func (r *doctorsReport) wait(p doctor.Progress) {
	switch {
	case r.JSON:
	case p.Total > 0:
		r.Status(fmt.Sprintf("checking %s: %d of %d", p.Area, p.Done, p.Total))
	default:
		r.Status("checking " + p.Area)
	}
}
