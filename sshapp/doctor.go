package sshapp

import (
	"fmt"

	"github.com/spf13/cobra"

	"dodo/provision"
	"dodo/store/util/text"
)

func (s *session) doctor() *cobra.Command {
	return verb("doctor", "Check the whole installation, and say how to fix what is wrong (server admins only)\nIt exits 1 for a problem, and 0 for a warning.", "doctor", func([]string) error {
		found, err := s.actor.Doctor(s.ctx)
		marks, problems := map[string]string{provision.Fine: "✓", provision.Warning: "!", provision.Problem: "✗"}, 0
		var rows [][]string
		for _, f := range found {
			if rows = append(rows, []string{marks[f.Result] + " " + f.Area, f.Text}); f.Fix != "" {
				rows = append(rows, []string{"    fix:", f.Fix})
			}
			if f.Result == provision.Problem {
				problems++
			}
		}
		if err := s.result(found, err, func() { s.table(rows) }); err != nil || problems == 0 {
			return err
		}
		return outcomeError{fmt.Errorf("found %s", text.Count(problems, "problem"))}
	})
}
