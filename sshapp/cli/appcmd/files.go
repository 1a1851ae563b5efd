package appcmd

import (
	"context"

	"github.com/spf13/cobra"

	"dodo/provision/authz"
	"dodo/provision/files"
	"dodo/sshapp/cli/command"
)

// SFTPCommand is what the subsystem sftp runs.
const SFTPCommand = "sftp"

// Files returns the commands that sftp, rsync and scp run over SSH.
func Files(c *command.Call) []*cobra.Command {
	sftp := command.New(command.Verb{
		Use: SFTPCommand, About: "Serve sftp and scp", Example: SFTPCommand, Hidden: true,
		BinaryInput: "a file transfer",
		Run:         func([]string) error { return c.Services.Files.SFTP(c.Ctx, c.Actor, fileClient(c)) },
	})
	return []*cobra.Command{
		sftp,
		copyCommand(c, "rsync", "--server -a . home/site/data/", (*files.Service).Rsync),
		copyCommand(c, "scp", "-t home/site/data/", (*files.Service).SCP),
	}
}

type copyProgram func(*files.Service, context.Context, *authz.Actor, []string, files.Client) (int, error)

func copyCommand(c *command.Call, name, example string, run copyProgram) *cobra.Command {
	cmd := command.New(command.Verb{
		Use: name + " [ARGUMENT...]", About: "Serve " + name, Example: name + " " + example,
		Hidden: true, BinaryInput: "a file transfer",
		Run: func(args []string) error {
			status, err := run(c.Services.Files, c.Ctx, c.Actor, args, fileClient(c))
			if err == nil && status != 0 {
				return command.Outcome(command.ExitStatus(status))
			}
			return err
		},
	})
	cmd.DisableFlagParsing = true
	return cmd
}

func fileClient(c *command.Call) files.Client {
	return files.Client{Stream: c.Raw, Stderr: c.Raw.Stderr(), Note: func(note string) { c.Notef("dodo: %s", note) }}
}
