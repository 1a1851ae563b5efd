package sshapp

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"dodo/provision"
	"dodo/store/util/text"
)

const maxKubeconfig = 1 << 20

func (s *session) clusterCommands() *cobra.Command {
	return noun("cluster", "Register the Kubernetes clusters that run the apps (server admins only)",
		s.clusterAdd(), s.clusterCheck(), s.clusterList(), s.clusterStatus(), s.clusterSet(), s.clusterRemove())
}

func (s *session) addClusterFlags(cmd *cobra.Command, to *provision.ClusterSettings, jobs *jobFlags) (read func()) {
	flags := jobs.add(cmd).Flags()
	flags.StringSliceVar(&to.Labels, "label", nil, "set a label, as `KEY=VALUE`, or remove one with KEY-; repeatable")
	flags.Var((*Addresses)(&to.PublicIPs), "public-ip", "what its environments' names resolve to; repeatable (default: the server's)")
	url := given(flags, "advertise-url", flags.String("advertise-url", "", "the `URL` at which its ingress reaches dodo (default: the server's)"))
	return func() { to.AdvertiseURL, to.Options = url(), jobs.options(s) }
}

func addCandidateFlags(cmd *cobra.Command, to *provision.Candidate) {
	cmd.Flags().StringVar(&to.CAHash, "ca-hash", "", "refuse it unless its CA has this `sha256:HEX`, as kubeadm prints it")
	cmd.Flags().BoolVar(&to.NoStorage, "no-storage", false, "accept it with no default storage class")
}

// kubeconfig asks for one only from somebody who may give it.
func (s *session) kubeconfig() ([]byte, error) {
	if _, err := s.actor.IsCluster(""); err != nil {
		return nil, err
	}
	data, err := s.input("a kubeconfig", maxKubeconfig)
	if err == nil && len(data) == 0 {
		err = errors.New("standard input is empty; send the cluster's kubeconfig there, as in: ssh dodo cluster add edge < kubeconfig")
	}
	return data, err
}

func (s *session) clusterAdd() *cobra.Command {
	var req provision.NewCluster
	var flags jobFlags
	var read func()
	cmd := verb("add NAME", `Register the cluster whose kubeconfig is on standard input, and bootstrap it
dodo checks it first, and then works as a service account of its own. Adding it again renews that.`,
		`cluster add edge --label region=eu --public-ip 203.0.113.7 < kubeconfig
cluster add rack --with metallb,longhorn --set metallb.addresses=192.168.1.240/29 --set longhorn.replicas=2 < kubeconfig`,
		func(args []string) (err error) {
			read()
			req.Name = args[0]
			if req.Kubeconfig, err = s.kubeconfig(); err != nil {
				return err
			}
			job, err := s.actor.AddCluster(s.ctx, req)
			return s.started(job, err, &flags, func(provision.Job) {
				_ = s.showCluster(req.Name) // the job is done, whatever has happened since
				s.printf("\nPut an environment on it with: ssh dodo env create NAME --cluster %s", req.Name)
			})
		})
	read = s.addClusterFlags(cmd, &req.ClusterSettings, &flags)
	addCandidateFlags(cmd, &req.Candidate)
	cmd.Flags().BoolVar(&req.Force, "force", false, "take it over from another dodo, or put it in the place of another cluster of this name")
	cmd.Flags().StringSliceVar(&req.With, "with", nil, "also install these `apps` of the infra catalogue")
	addAssignments(cmd.Flags(), &req.Set, "set", "set an input of one of those, as `APP.KEY=VALUE`; repeatable")
	return cmd
}

func (s *session) clusterCheck() *cobra.Command {
	var req provision.Candidate
	cmd := verb("check [NAME]", "Check a registered cluster, or the one whose kubeconfig is on standard input\nIt changes nothing, and exits 1 if dodo could not use the cluster.",
		"cluster check default\ncluster check < kubeconfig", func(args []string) error {
			req.Name = optional(args, 0)
			registered, err := s.actor.IsCluster(req.Name)
			if err == nil && !registered {
				req.Kubeconfig, err = s.kubeconfig()
			}
			if err != nil {
				return err
			}
			check, err := s.actor.CheckCluster(s.ctx, req)
			if err := s.result(check, err, func() {
				s.fields("Server", check.Server, "Version", check.Version, "CA hash", check.CAHash)
				for i := 0; i < len(check.Warnings) && check.Err() == nil; i++ {
					s.printf("warning: %s", check.Warnings[i])
				}
				if check.Err() == nil {
					s.printf("dodo can use this cluster.")
				}
			}); err != nil || check.Err() == nil {
				return err
			}
			return outcomeError{check.Err()}
		})
	addCandidateFlags(cmd, &req)
	return cmd
}

func labelsOf(c provision.Cluster) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(c.Labels)) {
		pairs = append(pairs, key+"="+c.Labels[key])
	}
	return strings.Join(pairs, ",")
}

func nodesOf(c provision.Cluster) string {
	if len(c.Nodes) == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%d", len(slices.DeleteFunc(slices.Clone(c.Nodes), func(n provision.Node) bool { return !n.Ready })), len(c.Nodes))
}

func (s *session) clusterList() *cobra.Command {
	return verb("list", "List the clusters, with their health", "cluster list", func([]string) error {
		list, err := s.actor.Clusters(s.ctx, "")
		return columns[provision.Cluster]{
			header: "NAME STATE VERSION NODES ENVS BOOTSTRAP LABELS",
			row: func(c provision.Cluster) []string {
				return []string{c.Name, c.State, c.Version, nodesOf(c), strconv.Itoa(len(c.Environments)), strconv.Itoa(c.Bootstrap), labelsOf(c)}
			},
			empty: "No clusters yet. Add one with: ssh dodo cluster add NAME < kubeconfig",
		}.list(s, list, err)
	})
}

func (s *session) clusterStatus() *cobra.Command {
	return verb("status NAME", "Show a cluster with its nodes and environments", "cluster status default", func(args []string) error {
		return s.showCluster(cmp.Or(args[0], " "))
	})
}

func (s *session) showCluster(name string) error {
	list, err := s.actor.Clusters(s.ctx, name)
	if err != nil || len(list) == 0 {
		return err
	}
	c := list[0]
	reaches := "not tried yet"
	if c.DoorAddress.IsValid() {
		reaches = "at " + c.DoorAddress.String()
	}
	return s.result(c, nil, func() {
		s.fields("Name", c.Name, "State", c.State, "Problem", c.Problem, "Server", c.Server, "Version", c.Version, "Labels", labelsOf(c),
			"Addresses", (*Addresses)(&c.PublicIPs).String(), "Reaches dodo", cmp.Or(c.DoorProblem, reaches),
			"Bootstrap", fmt.Sprintf("version %d, job %s", c.Bootstrap, c.Job), "Environments", cmp.Or(text.Shorten(strings.Join(c.Environments, ", "), 300), "none"))
		if len(c.Nodes) > 0 {
			s.printf("")
			columns[provision.Node]{header: "NODE READY VERSION", row: func(n provision.Node) []string { return []string{n.Name, yesNo(n.Ready), n.Version} }}.show(s, c.Nodes)
		}
	})
}

func (s *session) clusterSet() *cobra.Command {
	var req provision.ClusterSettings
	var flags jobFlags
	var read func()
	cmd := verb("set NAME", "Change a cluster's labels or addresses\nIts environments' DNS records and its infrastructure apps follow.",
		"cluster set default --label region=eu\ncluster set edge --advertise-url https://203.0.113.1:8280", func(args []string) error {
			if read(); req.Labels == nil && req.PublicIPs == nil && req.AdvertiseURL == nil {
				return usagef("there is nothing to change; give --label, --public-ip or --advertise-url")
			}
			job, err := s.actor.SetCluster(s.ctx, args[0], req)
			return s.started(job, err, &flags, func(provision.Job) { _ = s.showCluster(args[0]) }) // the job is done, whatever has happened since
		})
	read = s.addClusterFlags(cmd, &req, &flags)
	return cmd
}

func (s *session) clusterRemove() *cobra.Command {
	var flags jobFlags
	var force bool
	cmd := verb("remove NAME", "Give up a cluster that holds no environment\nIts infrastructure apps go on running.", "cluster remove edge", func(args []string) error {
		job, err := s.actor.RemoveCluster(s.ctx, args[0], force, flags.options(s))
		return s.started(job, err, &flags, func(provision.Job) { s.printf("Cluster %s is removed.", args[0]) })
	})
	cmd.Flags().BoolVar(&force, "force", false, "only forget it, as when it is gone")
	return flags.add(cmd)
}
