// Command dodo is an SSH server that turns Kubernetes into private clouds.
//
// This package owns the program's flags, and starts and stops the servers that make it up.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"dodo/cmd/dodo/internal/agent"
	"dodo/deploy/render"
	"dodo/provision/tunnel"
)

// version is set by the Makefile.
var version = "dev"

// runError is an error of a command that was typed right. Any other error is wrong usage.
type runError struct{ error }

func (e runError) Unwrap() error { return e.error }

func main() {
	cmd, err := rootCommand().ExecuteC()
	switch {
	case errors.Is(err, tunnel.ErrRemoved):
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(agent.RemovedExit)
	case errors.As(err, new(runError)):
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	case err != nil:
		fmt.Fprintf(os.Stderr, "error: %v\nSee: %s --help\n", err, cmd.CommandPath())
		os.Exit(2)
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:               "dodo",
		Short:             "dodo is an SSH server that turns Kubernetes into private clouds",
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	renderer := command(render.ChildCommand, "Render charts for the server", render.Serve)
	renderer.Hidden = true
	root.AddCommand(serveCommand(), setupCommand(), joinCommand(), agentCommand(), restoreCommand(), recoverCommand(),
		versionCommand(), renderer)
	return root
}

func versionCommand() *cobra.Command {
	return command("version", "Print the version", func() error {
		_, err := fmt.Println("dodo", version)
		return err
	})
}

// command makes a subcommand, each of whose flags is also a variable.
func command(name, short string, run func() error) *cobra.Command {
	return &cobra.Command{
		Use:     name,
		Short:   short,
		Args:    cobra.NoArgs,
		PreRunE: func(cmd *cobra.Command, _ []string) error { return readVariables(cmd.Flags()) },
		RunE: func(*cobra.Command, []string) error {
			if err := run(); err != nil {
				return runError{err}
			}
			return nil
		},
	}
}
