package appcmd

import (
	"errors"

	"github.com/spf13/cobra"

	"dodo/provision/appops"
	"dodo/provision/target"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/term"
)

func addPodFlags(cmd *cobra.Command, in *appops.Container) *cobra.Command {
	cmd.Flags().StringVar(&in.Pod, "pod", "", "only the pod whose `name` starts so")
	cmd.Flags().StringVar(&in.Container, "container", "", "only the container of this `name`")
	return cmd
}

func appLogs(c *command.Call, naming command.Naming) *cobra.Command {
	var opts appops.LogOptions
	cmd := command.New(command.Verb{
		Use:     "logs ENV NAME",
		About:   "Show what an app's containers print",
		Example: "app logs home hello\napp logs home hello --follow --tail 20",
		Run: func(args []string) error {
			c.WatchForInterrupt()
			silent := true
			req := appops.Request{Target: naming(args[0]), App: args[1]}
			err := c.Services.Apps.Logs(c.Ctx, c.Actor, req, opts, func(l appops.LogLine) {
				silent = false
				c.Result(l, func() { c.Printf("%s", logText(l)) })
			})
			if errors.Is(err, term.ErrInterrupted) {
				return nil
			}
			if err != nil {
				return err
			}
			if silent && opts.Tail != 0 && opts.Since.IsZero() && !opts.Follow && !c.JSON {
				c.Notef("%s has printed nothing. Wait for its lines with --follow.", args[1])
			}
			return nil
		},
	})
	flags := cmd.Flags()
	flags.BoolVarP(&opts.Follow, "follow", "f", false, "go on with new lines, through restarts")
	flags.BoolVar(&opts.Previous, "previous", false, "show the run before the last restart")
	flags.IntVar(&opts.Tail, "tail", -1, "only this `number` of lines from the end of each log")
	flags.Var((*command.Moment)(&opts.Since), "since", "only the lines since then, such as 10m, 2d or 2026-01-31T14:00")
	flags.BoolVar(&opts.Timestamps, "timestamps", false, "start each line with its time, in UTC")
	return addPodFlags(cmd, &opts.Target)
}

// logTime has a fixed width, so that lines stay aligned and sort as text.
const logTime = "2006-01-02T15:04:05.000Z07:00"

func logText(l appops.LogLine) string {
	line := l.Line
	if l.Several {
		line = l.Pod + " " + l.Container + " | " + line
	}
	if !l.Time.IsZero() {
		line = l.Time.Format(logTime) + " " + line
	}
	return line
}

func appExec(c *command.Call) *cobra.Command {
	var in appops.Container
	cmd := command.New(command.Verb{
		Use: "exec ENV NAME [-- COMMAND...]",
		About: `Run a command in an app's main container, and exit as it does
With ssh -t it gets a terminal. With no COMMAND it is a shell.`,
		Example: "app exec home hello -- ls /page\napp exec home postgresql -- psql < dump.sql",
		Run: func(args []string) error {
			// The program's output is the user's to have byte for byte.
			program := appops.Command{Args: args[2:], Stdin: c.Raw, Stdout: c.Raw, Stderr: c.Raw.Stderr()}
			if len(program.Args) == 0 {
				program.Args = []string{"sh"}
			}
			if c.Terminal != nil {
				program.NextSize = func() (width, height int, ok bool) { return c.Terminal.NextSize(c.Ctx) }
			}
			req := appops.Request{Target: target.EnvNamed(args[0]), App: args[1]}
			status, err := c.Services.Apps.Exec(c.Ctx, c.Actor, req, in, program)
			if err != nil {
				return err
			}
			if status != 0 {
				return command.Outcome(command.ExitStatus(status))
			}
			return nil
		},
	})
	return addPodFlags(cmd, &in)
}
