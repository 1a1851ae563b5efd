package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"dodo/cmd/dodo/internal/setup"
	"dodo/sshapp"
	"dodo/store/util/errs"
)

func setupCommand() *cobra.Command {
	options := setup.Options{SudoUser: os.Getenv("SUDO_USER")}
	cmd := command("setup", "Set up dodo as a service, and k3s if there is no cluster", nil)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		options.MayInstallK3s = !cmd.Flags().Changed("kubeconfig")
		err := setup.Run(context.Background(), options, setupConsole(), os.Stdout)
		// A flag that setup finds nothing in place of is wrong usage, as any missing flag is.
		if err == nil || errs.CodeOf(err) == errs.Usage {
			return err
		}
		return runError{err}
	}
	cmd.Long = `Set up dodo as a service. This finds the public address and your SSH key, shows them, and asks.
With no cluster on the machine, it offers to install k3s ` + setup.K3sVersion + `. It then writes
` + setup.SettingsPath + `, prepares ` + setup.DataPath + `, starts the service, and prints what is left to do.
It turns on Let's Encrypt, which accepts that CA's terms. Running it again keeps all keys, and your own settings.`
	cmd.Example = "  sudo dodo setup --domain example.org\n" +
		"  sudo dodo setup --domain example.org --public-ip 192.0.2.1 --admin-key admin.pub --yes"
	flags := cmd.Flags()
	flags.StringVar(&options.Domain, "domain", "", "the `domain` that dodo serves; an environment gets NAME.domain")
	flags.Var((*sshapp.Addresses)(&options.PublicIPs), "public-ip",
		"the address at which the internet reaches this machine (default: its own, unless it is behind NAT)")
	flags.StringVar(&options.AdminKeyFile, "admin-key", "",
		"a `file` with the public SSH key of the user admin (default: the keys in your ~/.ssh/authorized_keys)")
	flags.StringVar(&options.Email, "email", "", "the `address` that the CA may write to (default: none)")
	flags.StringVar(&options.KubeconfigFile, "kubeconfig", setup.K3sKubeconfig,
		"the `file` with the credentials of the cluster's admin; with this flag, k3s is never installed")
	flags.BoolVar(&options.NoCluster, "no-cluster", false,
		"run no apps on this machine, as for a small server that a cluster at home joins")
	cmd.MarkFlagsMutuallyExclusive("no-cluster", "kubeconfig")
	flags.StringVar(&options.K3sInstaller, "k3s-installer", setup.K3sInstaller, "the https `URL` of k3s's installer")
	flags.StringVar(&options.Root, "root", "",
		"write everything under this `folder`, and neither make a user, install k3s nor call systemctl")
	flags.BoolVar(&options.Yes, "yes", false, "ask nothing: accept what setup finds, and install k3s if need be")
	flags.BoolVar(&options.DryRun, "dry-run", false, "check and show everything, and change nothing")
	_ = cmd.MarkFlagRequired("domain") // the flag exists
	return cmd
}

// setupConsole talks on standard error, so that the questions show while the report goes into a file.
func setupConsole() setup.Console {
	if term.IsTerminal(int(os.Stdin.Fd())) {
		return setup.NewConsole(os.Stdin, os.Stderr)
	}
	return setup.NewConsole(nil, os.Stderr)
}
