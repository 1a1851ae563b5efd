package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"dodo/cmd/dodo/internal/setup"
	"dodo/sshapp"
)

const k3sKubeconfig = "/etc/rancher/k3s/k3s.yaml"

func setupCommand() *cobra.Command {
	var options setup.Options
	cmd := command("setup", "Set up dodo as a service on a machine that runs k3s", func() error {
		return setup.Run(context.Background(), options, os.Stdout)
	})
	cmd.Long = `Set up dodo as a service on a machine that runs k3s. This checks the cluster, writes
` + setup.SettingsPath + `, prepares ` + setup.DataPath + `, starts the service, and prints what is left to do.
It turns on Let's Encrypt, which accepts that CA's terms. Running it again keeps all keys, and your own settings.`
	cmd.Example = "  sudo dodo setup --domain example.org --public-ip 192.0.2.1 --admin-key admin.pub " +
		"--email you@example.org --dry-run"
	flags := cmd.Flags()
	flags.StringVar(&options.Domain, "domain", "", "the `domain` that dodo serves; an environment gets NAME.domain")
	flags.Var((*sshapp.Addresses)(&options.PublicIPs), "public-ip",
		"the address at which the internet reaches this machine")
	flags.StringVar(&options.AdminKeyFile, "admin-key", "", "a `file` with the public SSH key of the user admin")
	flags.StringVar(&options.Email, "email", "", "the `address` that the CA may write to")
	flags.StringVar(&options.KubeconfigFile, "kubeconfig", k3sKubeconfig,
		"the `file` with the credentials of the cluster's admin")
	flags.StringVar(&options.Root, "root", "",
		"write everything under this `folder`, and neither make a user nor call systemctl")
	flags.BoolVar(&options.DryRun, "dry-run", false, "check and show everything, and change nothing")
	for _, name := range []string{"domain", "public-ip", "admin-key", "email"} {
		_ = cmd.MarkFlagRequired(name) // the flag exists
	}
	return cmd
}
