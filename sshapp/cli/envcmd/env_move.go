package envcmd

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"dodo/provision/jobs"
	"dodo/provision/moves"
	"dodo/sshapp/cli/command"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

func envMove(c *command.Call) *cobra.Command {
	var req moves.Request
	var confirm string
	var abandon bool
	var flags command.JobFlags
	cmd := command.New(command.Verb{
		Use: "move NAME",
		About: `Move an environment to another cluster, with its apps and their data
The data is copied while the apps run, so they pause only for the rest and their start. The old cluster then
forwards visitors, and keeps the data, until you confirm the move.`,
		Example: "env move home --cluster attic\nenv move home --confirm home",
		Run: func(args []string) error {
			req.Env, req.Timeout = args[0], flags.Timeout
			modes := []bool{req.Cluster != "", req.Back, confirm != "", abandon}
			chosen := slices.DeleteFunc(modes, func(is bool) bool { return !is })
			switch {
			case len(chosen) != 1:
				return errs.Usage.Errorf("give one of --cluster, --confirm, --back and --abandon").
					Hint("for example: ssh dodo env move %s --cluster NAME", args[0])
			case req.Force && req.Cluster != "":
				return errs.Usage.Errorf("--force does not go with --cluster, as the data must be copied").
					Hint("leave it out")
			case confirm != "" && confirm != req.Env:
				return errs.Invalid.Errorf("--confirm takes the environment's name again, as it deletes data for good").
					Hint("to go ahead: ssh dodo env move %s --confirm %s", req.Env, req.Env)
			case confirm != "" || abandon:
				end := moves.End{Env: req.Env, Abandon: abandon, Force: req.Force, Timeout: req.Timeout}
				return endMove(c, &flags, end)
			}
			job, err := c.Services.Moves.Move(c.Ctx, c.Actor, req)
			if err != nil {
				return err
			}
			return flags.Finish(c, job, func(jobs.Job) { printMoved(c, req.Env) })
		},
	})
	f := cmd.Flags()
	f.StringVar(&req.Cluster, "cluster", "", "where to, by `name` or by a selector such as region=eu")
	f.Var((*command.Duration)(&req.MaxPause), "max-pause",
		"go back to the old cluster if the apps would be paused for longer (default "+
			text.Duration(moves.DefaultMaxPause)+")")
	f.StringVar(&confirm, "confirm", "", "its name again, to delete the data on the old cluster and end its forwarding")
	f.BoolVar(&req.Back, "back", false,
		"return to the data that the old cluster has kept, without what was written since")
	f.BoolVar(&abandon, "abandon", false, "delete what a move that has failed has copied")
	f.BoolVar(&req.Force, "force", false,
		"with those three, skip the checks, and do without a cluster that is unreachable (server admins only)")
	return flags.Add(cmd)
}

func endMove(c *command.Call, flags *command.JobFlags, req moves.End) error {
	job, err := c.Services.Moves.End(c.Ctx, c.Actor, req)
	if err != nil {
		return err
	}
	return flags.Finish(c, job, func(jobs.Job) { c.Printf("Environment %s is on one cluster again.", req.Env) })
}

func printMoved(c *command.Call, name string) {
	env, err := c.Services.Envs.Status(c.Ctx, c.Actor, name)
	if err != nil || env.Move == nil {
		return // someone has been quicker
	}
	c.Printf("Environment %s runs on %s.\n%s.", name, env.Cluster, moveOf(env.Move))
	notes, _ := c.Services.Moves.Consequences(c.Actor, name) // the job is done, whatever has happened since
	for _, note := range notes {
		c.Notef("note: %s", note)
	}
}

// moveOf says how a move stands, and what comes next.
func moveOf(move *moves.Status) string {
	switch {
	case move == nil:
		return ""
	case move.State == moves.Moving:
		return "job " + move.Job + " is at work"
	case move.State == moves.Unfinished:
		return fmt.Sprintf("the move to %s has not finished; go on with `ssh dodo job retry %s`, "+
			"or give it up with `%s`", move.Cluster, move.Job, move.End)
	}
	return fmt.Sprintf("Cluster %s forwards its visitors, and keeps its data of %s, until you run `%s`",
		move.Cluster, text.Stamp(move.Left), move.End)
}
