package main

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"dodo/cmd/dodo/internal/agent"
	"dodo/cmd/dodo/internal/setup"
)

func joinCommand() *cobra.Command {
	var options agent.Options
	var log logFlags
	var cmd *cobra.Command
	cmd = command("join TOKEN", "Have this machine's cluster join a dodo, from behind NAT", func() error {
		if err := log.apply(); err != nil {
			return err
		}
		options.Token = strings.Join(cmd.Flags().Args(), "")
		ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
		defer stop()
		return agent.Join(ctx, options, os.Stdout, os.Stderr)
	})
	cmd.Long = `Have this machine's cluster join a dodo, from behind NAT.
Get the token with: ssh dodo cluster invite NAME
This checks the cluster, makes dodo's account in it, and shows its bootstrap. The service dodo-agent then keeps one
outbound SSH connection to dodo. Running it again does no harm.`
	cmd.Example = "  sudo dodo join dodo-join-...\n  dodo join dodo-join-... --foreground --data ./agent"
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) == 0 {
			return errors.New("TOKEN is missing; get one with: ssh dodo cluster invite NAME")
		}
		return nil
	}
	flags := cmd.Flags()
	flags.StringVar(&options.KubeconfigFile, "kubeconfig", cmp.Or(os.Getenv("KUBECONFIG"), setup.K3sKubeconfig),
		"the `file` with the credentials of the cluster's admin, which stay on this machine")
	flags.BoolVar(&options.Force, "force", false,
		"take the cluster over from another dodo, or put it in the place of another of this name")
	flags.BoolVar(&options.NoStorage, "no-storage", false, "accept it with no default storage class")
	flags.BoolVar(&options.Foreground, "foreground", false, "install no service, and stay as the agent")
	flags.StringVar(&options.Dir, "data", agent.DataPath, "the `folder` for the agent's key")
	flags.TextVar(&options.Listen, "listen", netip.AddrPort{},
		"the `address` at which pods reach dodo through the agent (default: port 8282 of this node)")
	flags.TextVar(&options.Ingress, "ingress", netip.Addr{},
		"the `ip` at which the cluster serves port 443 and published ports (default: this node's)")
	log.add(flags)
	return cmd
}

func agentCommand() *cobra.Command {
	var dir string
	var log logFlags
	cmd := command("agent", "Keep a joined cluster's connection, as the service dodo-agent does", func() error {
		if err := log.apply(); err != nil {
			return err
		}
		ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
		defer stop()
		return agent.Run(ctx, dir)
	})
	cmd.Flags().StringVar(&dir, "data", agent.DataPath, "the `folder` that `dodo join` has filled")
	log.add(cmd.Flags())
	return cmd
}
