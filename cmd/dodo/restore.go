package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"dodo/provision/backup"
	"dodo/store/util/archive"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

func restoreCommand() *cobra.Command {
	var dir, identity string
	var cmd *cobra.Command
	cmd = command("restore FILE", "Make a data folder from a backup", func() error {
		return restore(cmd.Flags().Arg(0), identity, dir)
	})
	cmd.Args = cobra.ExactArgs(1)
	addDataFlag(cmd.Flags(), &dir)
	cmd.Flags().StringVar(&identity, "identity", "",
		"the `file` with the private SSH or age key that the backup is encrypted to")
	_ = cmd.MarkFlagRequired("identity") // the flag exists
	return cmd
}

func restore(file, identity, dir string) error {
	key, err := os.ReadFile(identity)
	if err != nil {
		return errs.Invalid.Errorf("--identity: %w", err)
	}
	identities, err := archive.Identities(key, func() ([]byte, error) {
		fmt.Fprintf(os.Stderr, "Passphrase of %s: ", identity)
		defer fmt.Fprintln(os.Stderr)
		return term.ReadPassword(int(os.Stdin.Fd()))
	})
	if err != nil {
		return errs.Invalid.Errorf("--identity %s: %w", identity, err)
	}
	archived, err := os.Open(file)
	if err != nil {
		return err
	}
	defer func() { _ = archived.Close() }()
	manifest, err := backup.Restore(archived, identities, dir)
	if err != nil {
		return err
	}
	fmt.Printf("%s now holds, as of %s, %s\n",
		dir, text.Stamp(manifest.Created), strings.Join(manifest.Describe(), "\n"))
	if len(manifest.LeftOut) > 0 {
		fmt.Println("An app whose data is neither here nor in its cluster stays down " +
			"until `app restore` or `app start`.")
	}
	fmt.Print(`
Start dodo as before. If a cluster is new too, dodo rebuilds its environments once it has the new kubeconfig:
with --kubeconfig, or with: ssh dodo cluster add NAME < kubeconfig
Then check it all with: ssh dodo doctor
`)
	return nil
}
