package admincmd

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"dodo/provision/clusterops"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/term"
	"dodo/store/util/text"
)

var clusterColumns = term.Columns[clusterops.Cluster]{
	Header: "NAME STATE VERSION NODES ENVS BOOTSTRAP LABELS",
	Row: func(c clusterops.Cluster) []string {
		envs, bootstrap := strconv.Itoa(len(c.Environments)), strconv.Itoa(c.Bootstrap)
		return []string{c.Name, c.State, c.Version, nodesOf(c), envs, bootstrap, labelsOf(c)}
	},
	Empty: "No clusters yet. Add one with: ssh dodo cluster add NAME < kubeconfig",
}

var nodeColumns = term.Columns[clusterops.Node]{
	Header: "NODE READY VERSION",
	Row:    func(n clusterops.Node) []string { return []string{n.Name, term.YesNo(n.Ready), n.Version} },
}

func clusterList(c *command.Call) *cobra.Command {
	return command.New(command.Verb{
		Use:     "list",
		About:   "List the clusters, with their health",
		Example: "cluster list",
		Run: func([]string) error {
			list, err := c.Services.ClusterOps.List(c.Ctx, c.Actor, "")
			if err != nil {
				return err
			}
			clusterColumns.Result(c.Console, list)
			return nil
		},
	})
}

func clusterStatus(c *command.Call) *cobra.Command {
	return command.New(command.Verb{
		Use:     "status NAME",
		About:   "Show a cluster with its nodes and environments",
		Example: "cluster status default",
		Run: func(args []string) error {
			return showCluster(c, cmp.Or(args[0], " ")) // an empty name would stand for all
		},
	})
}

func showCluster(c *command.Call, name string) error {
	list, err := c.Services.ClusterOps.List(c.Ctx, c.Actor, name)
	if err != nil {
		return err
	}
	if len(list) > 0 {
		c.Result(list[0], func() { printCluster(c.Console, list[0]) })
	}
	return nil
}

func printCluster(console *term.Console, c clusterops.Cluster) {
	reaches := "not tried yet"
	if c.CallbackAddress.IsValid() {
		reaches = "at " + c.CallbackAddress.String()
	}
	var agent, visitors string
	if c.Agent != nil {
		agent, visitors = "not connected", c.Agent.Relay.String()
		if c.Agent.Connected {
			agent = fmt.Sprintf("connected from %s, since %s", c.Agent.From, text.Stamp(c.Agent.Since))
		}
	}
	console.Fields(
		"Name", c.Name,
		"State", c.State,
		"Problem", c.Problem,
		"Server", c.Server,
		"Agent", agent,
		"Version", c.Version,
		"Labels", labelsOf(c),
		"Addresses", (*command.Addresses)(&c.PublicIPs).String(),
		"Visitors", visitors,
		"Reaches dodo", cmp.Or(c.CallbackProblem, reaches),
		"Bootstrap", fmt.Sprintf("version %d, job %s", c.Bootstrap, c.Job),
		"Environments", cmp.Or(text.Shorten(strings.Join(c.Environments, ", "), 300), "none"),
	)
	if len(c.Nodes) > 0 {
		console.Printf("")
		nodeColumns.Print(console, c.Nodes)
	}
}

func labelsOf(c clusterops.Cluster) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(c.Labels)) {
		pairs = append(pairs, key+"="+c.Labels[key])
	}
	return strings.Join(pairs, ",")
}

// nodesOf says how many nodes are ready, of how many.
func nodesOf(c clusterops.Cluster) string {
	if len(c.Nodes) == 0 {
		return ""
	}
	ready := 0
	for _, node := range c.Nodes {
		if node.Ready {
			ready++
		}
	}
	return fmt.Sprintf("%d/%d", ready, len(c.Nodes))
}
