package appcmd

import (
	"errors"

	"github.com/spf13/cobra"

	"dodo/provision/appops"
	"dodo/provision/target"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/term"
	"dodo/store/util/errs"
)

func addPodFlags(cmd *cobra.Command, in *appops.Container) *cobra.Command {
	cmd.Flags().StringVar(&in.Process, "process", "", "only the pods of the process of this `name`")
	cmd.Flags().StringVar(&in.Process, "service", "", "only the pods of the compose service of this `name`")
	cmd.Flags().StringVar(&in.Pod, "pod", "", "only the pod whose `name` starts so")
	cmd.Flags().StringVar(&in.Container, "container", "", "only the container of this `name`")
	return cmd
}

func appLogs(c *command.Call, naming command.Naming) *cobra.Command {
	var flags logFlags
	cmd := flags.add(command.New(command.Verb{
		Use:     "logs ENV NAME",
		About:   "Show what an app's containers print",
		Example: "app logs home hello\napp logs home hello --follow --tail 20\napp logs home shop --process worker",
		Run: func(args []string) error {
			req := appops.Request{Target: naming(args[0]), App: args[1]}
			req.Note = func(note string) { c.Notef("note: %s", note) }
			return flags.print(c, req.App, func(show func(appops.LogLine)) error {
				return c.Services.Apps.Logs(c.Ctx, c.Actor, req, flags.LogOptions, show)
			})
		},
	}))
	cmd.Flags().BoolVar(&flags.Previous, "previous", false,
		"show the run before the last restart, or the last crash of a pod that is gone")
	return addPodFlags(cmd, &flags.Target)
}

// logFlags are those of the commands that show logs.
type logFlags struct{ appops.LogOptions }

func (f *logFlags) add(cmd *cobra.Command) *cobra.Command {
	flags := cmd.Flags()
	flags.BoolVarP(&f.Follow, "follow", "f", false, "go on with new lines, through restarts")
	flags.IntVar(&f.Tail, "tail", -1, "only this `number` of lines from the end of each log")
	flags.Var((*command.Moment)(&f.Since), "since", "only the lines since then, such as 10m, 2d or 2026-01-31T14:00")
	flags.BoolVar(&f.Timestamps, "timestamps", false, "start each line with its time, in UTC")
	return cmd
}

// print shows the lines that read finds for the app or cron job of a name.
func (f *logFlags) print(c *command.Call, name string, read func(show func(appops.LogLine)) error) error {
	c.WatchForInterrupt()
	silent := true
	err := read(func(l appops.LogLine) {
		silent = false
		c.Result(l, func() { c.Printf("%s", logText(l)) })
	})
	if errors.Is(err, term.ErrInterrupted) {
		return nil
	}
	if err == nil && silent && f.Tail != 0 && f.Since.IsZero() && !f.Follow && !c.JSON {
		c.Notef("%s has printed nothing. Wait for its lines with --follow.", name)
	}
	return err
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
	var oneOff bool
	cmd := command.New(command.Verb{
		Use: "exec ENV NAME [-- COMMAND...]",
		About: `Run a command in an app's main container, and exit as it does
With ssh -t it gets a terminal. With no COMMAND it is a shell.`,
		Example: "app exec home hello -- ls /page\napp exec home postgresql -- psql < dump.sql\n" +
			"app exec home shop --one-off -- node migrate.js",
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
			req.Note = func(note string) { c.Notef("note: %s", note) }
			var status int
			var err error
			switch {
			case oneOff && in.Pod+in.Container != "":
				return errs.Usage.Errorf("--one-off makes a pod of its own").Hint("leave out --pod and --container")
			case oneOff:
				status, err = c.Services.Apps.ExecOneOff(c.Ctx, c.Actor, req, in.Process, program)
			default:
				status, err = c.Services.Apps.Exec(c.Ctx, c.Actor, req, in, program)
			}
			if err != nil {
				return err
			}
			if status != 0 {
				return command.Outcome(command.ExitStatus(status))
			}
			return nil
		},
	})
	cmd.Flags().BoolVar(&oneOff, "one-off", false,
		"run it in a new pod of the same release, which works while the app crashes or is stopped")
	return addPodFlags(cmd, &in)
}
