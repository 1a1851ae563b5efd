package admincmd

import (
	"net"
	"net/netip"
	"strconv"

	"github.com/spf13/cobra"

	"dodo/provision/clusterops"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/term"
	"dodo/store/util/text"
)

func clusterInvite(c *command.Call) *cobra.Command {
	var req clusterops.NewInvite
	cmd := command.New(command.Verb{
		Use: "invite NAME",
		About: `Print the command with which a cluster behind NAT joins by itself
Run that on a node of the cluster. Its token works once. For a registered cluster, it brings a new agent.`,
		Example: "cluster invite attic\ncluster invite attic --label place=home --with longhorn --expires 1h",
		Run: func(args []string) error {
			req.Name, req.HostKey = args[0], c.Server.HostKey
			req.Address = net.JoinHostPort(c.Server.Host, strconv.Itoa(c.Server.Port))
			invite, err := c.Services.ClusterOps.Invite(c.Ctx, c.Actor, req)
			if err != nil {
				return err
			}
			c.Resultf(invite, "dodo join %s", invite.Token)
			if !c.JSON {
				explainInvite(c, invite, req.Address)
			}
			return nil
		},
	})
	flags := cmd.Flags()
	flags.StringSliceVar(&req.Labels, "label", nil, "give it a label, as `KEY=VALUE`; repeatable")
	flags.Var((*command.Addresses)(&req.PublicIPs), "public-ip",
		"an address of its own at which visitors reach it; repeatable (default: they are relayed from the server's)")
	addAppFlags(flags, &req.With, &req.Set)
	flags.BoolVar(&req.NoStorage, "no-storage", false, "accept it with no default storage class")
	flags.Var((*command.Duration)(&req.Life), "expires", "how long the token lasts, up to 30d (default 24h)")
	return cmd
}

func explainInvite(c *command.Call, invite clusterops.Invite, address string) {
	c.Notef("Run that as root on a node of the cluster, by %s. It connects to %s.", text.Stamp(invite.Expires), address)
	if ip, _ := netip.ParseAddr(c.Server.Host); ip.IsLoopback() {
		c.Notef("warning: only this machine reaches that address; start dodo with --ssh-listen or --ssh-address")
	}
	if invite.Renews {
		c.Notef("note: %s is registered already, so whoever has this token can take its place, "+
			"and get its environments", invite.Cluster)
	}
}

var clusterInviteColumns = term.Columns[clusterops.Invite]{
	Header: "ID CLUSTER BY EXPIRES",
	Row:    func(i clusterops.Invite) []string { return []string{i.ID, i.Cluster, i.By, text.Stamp(i.Expires)} },
	Empty:  "No open invitations. Make one with: ssh dodo cluster invite NAME",
}

func clusterInvites(c *command.Call) *cobra.Command {
	return command.New(command.Verb{
		Use:     "invites",
		About:   "List the invitations that no cluster has used yet",
		Example: "cluster invites",
		Run: func([]string) error {
			list, err := c.Services.ClusterOps.Invites(c.Actor)
			if err != nil {
				return err
			}
			clusterInviteColumns.Result(c.Console, list)
			return nil
		},
	})
}

func clusterUninvite(c *command.Call) *cobra.Command {
	return command.New(command.Verb{
		Use:     "uninvite NAME",
		About:   "Withdraw the open invitations for a cluster, or the one with that ID",
		Example: "cluster uninvite attic",
		Run: func(args []string) error {
			list, err := c.Services.ClusterOps.Uninvite(c.Actor, args[0])
			if err != nil {
				return err
			}
			c.Resultf(list, "Withdrew %s for %s.", text.Count(len(list), "invitation"), list[0].Cluster)
			return nil
		},
	})
}
