package main

import (
	"errors"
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
	var from fromFlags
	var cmd *cobra.Command
	cmd = command("restore [FILE]", "Make a data folder from a backup", func() (err error) {
		var manifest archive.Manifest
		if from.Location != "" {
			manifest, err = from.restore(dir)
		} else {
			manifest, err = restoreArchive(cmd.Flags().Arg(0), identity, dir)
		}
		if err == nil {
			printRestored(dir, manifest)
		}
		return err
	})
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 1 && from.Location == "" {
			return cmd.MarkFlagRequired("identity")
		}
		if len(args) > 0 && from.Location != "" {
			return errors.New("give either an archive's FILE or --from")
		}
		if from.Location == "" {
			return fmt.Errorf("%w; give an archive's FILE, or a target with --from", cobra.ExactArgs(1)(cmd, args))
		}
		return nil
	}
	addDataFlag(cmd.Flags(), &dir)
	cmd.Flags().StringVar(&identity, "identity", "",
		"the `file` with the private SSH or age key that the backup is encrypted to")
	from.add(cmd.Flags())
	return cmd
}

func askSecret(what string) ([]byte, error) {
	fmt.Fprintf(os.Stderr, "%s: ", what)
	defer fmt.Fprintln(os.Stderr)
	return term.ReadPassword(int(os.Stdin.Fd()))
}

func restoreArchive(file, identity, dir string) (m archive.Manifest, err error) {
	key, err := os.ReadFile(identity)
	if err != nil {
		return m, errs.Invalid.Errorf("--identity: %w", err)
	}
	identities, err := archive.Identities(key, func() ([]byte, error) { return askSecret("Passphrase of " + identity) })
	if err != nil {
		return m, errs.Invalid.Errorf("--identity %s: %w", identity, err)
	}
	archived, err := os.Open(file)
	if err != nil {
		return m, err
	}
	defer func() { _ = archived.Close() }()
	return backup.Restore(archived, identities, dir)
}

func printRestored(dir string, manifest archive.Manifest) {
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
}
