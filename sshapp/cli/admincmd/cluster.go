// Package admincmd owns the commands that look after the server itself: cluster, backup, doctor and audit.
package admincmd

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"dodo/provision/clusterops"
	"dodo/provision/jobs"
	"dodo/sshapp/cli/command"
	"dodo/store/util/errs"
)

const maxKubeconfig = 1 << 20

// Cluster is the noun cluster.
func Cluster(c *command.Call) *cobra.Command {
	return command.Noun("cluster", "Register the Kubernetes clusters that run the apps (server admins only)",
		clusterAdd(c), clusterInvite(c), clusterInvites(c), clusterUninvite(c),
		clusterCheck(c), clusterList(c), clusterStatus(c), clusterSet(c), clusterRemove(c))
}

// clusterFlags are those of the commands that change a cluster's settings.
type clusterFlags struct {
	job          command.JobFlags
	labels       []string
	publicIPs    command.Addresses
	advertiseURL func() *string
}

func (f *clusterFlags) add(cmd *cobra.Command) *cobra.Command {
	flags := cmd.Flags()
	flags.StringSliceVar(&f.labels, "label", nil, "set a label, as `KEY=VALUE`, or remove one with KEY-; repeatable")
	flags.Var(&f.publicIPs, "public-ip", "what its environments' names resolve to; repeatable (default: the server's)")
	f.advertiseURL = command.Given(flags, "advertise-url",
		flags.String("advertise-url", "", "the `URL` at which its ingress reaches dodo (default: the server's)"))
	return f.job.Add(cmd)
}

func (f *clusterFlags) settings(c *command.Call) clusterops.Settings {
	return clusterops.Settings{
		Labels:       f.labels,
		PublicIPs:    f.publicIPs,
		AdvertiseURL: f.advertiseURL(),
		Options:      f.job.Options(c),
	}
}

func addCandidateFlags(flags *pflag.FlagSet, to *clusterops.Candidate) {
	flags.StringVar(&to.CAHash, "ca-hash", "", "refuse it unless its CA has this `sha256:HEX`, as kubeadm prints it")
	flags.BoolVar(&to.NoStorage, "no-storage", false, "accept it with no default storage class")
}

func addAppFlags(flags *pflag.FlagSet, with, set *[]string) {
	flags.StringSliceVar(with, "with", nil, "also install these `apps` of the infra catalogue")
	command.AddAssignments(flags, set, "set", "set an input of one of those, as `APP.KEY=VALUE`; repeatable")
}

// readKubeconfig asks for one only from somebody who may give it.
func readKubeconfig(c *command.Call) ([]byte, error) {
	if _, err := c.Services.ClusterOps.Has(c.Actor, ""); err != nil {
		return nil, err
	}
	data, err := c.ReadText("a kubeconfig", maxKubeconfig)
	if err != nil {
		return nil, err
	}
	if len(data) == 0 {
		return nil, errs.Invalid.Errorf("standard input is empty").
			Hint("send the cluster's kubeconfig there, as in: ssh dodo cluster add edge < kubeconfig")
	}
	return data, nil
}

func clusterAdd(c *command.Call) *cobra.Command {
	var req clusterops.Add
	var flags clusterFlags
	cmd := command.New(command.Verb{
		Use: "add NAME",
		About: `Register the cluster whose kubeconfig is on standard input, and bootstrap it
dodo checks it first, and then works as a service account of its own. Adding it again renews that.`,
		Example: "cluster add edge --label region=eu --public-ip 203.0.113.7 < kubeconfig\n" +
			"cluster add rack --with metallb,longhorn " +
			"--set metallb.addresses=192.168.1.240/29 --set longhorn.replicas=2 < kubeconfig",
		Run: func(args []string) error {
			kubeconfig, err := readKubeconfig(c)
			if err != nil {
				return err
			}
			req.Name, req.Kubeconfig, req.Settings = args[0], kubeconfig, flags.settings(c)
			job, err := c.Services.ClusterOps.Add(c.Ctx, c.Actor, req)
			if err != nil {
				return err
			}
			return flags.job.Finish(c, job, func(jobs.Job) {
				_ = showCluster(c, req.Name) // the job is done, whatever has happened since
				c.Printf("\nPut an environment on it with: ssh dodo env create NAME --cluster %s", req.Name)
			})
		},
	})
	addCandidateFlags(cmd.Flags(), &req.Candidate)
	cmd.Flags().BoolVar(&req.Force, "force", false,
		"take it over from another dodo, or put it in the place of another cluster of this name")
	addAppFlags(cmd.Flags(), &req.With, &req.Set)
	return flags.add(cmd)
}

func clusterCheck(c *command.Call) *cobra.Command {
	var req clusterops.Candidate
	cmd := command.New(command.Verb{
		Use: "check [NAME]",
		About: `Check a registered cluster, or the one whose kubeconfig is on standard input
It changes nothing, and exits 1 if dodo could not use the cluster.`,
		Example: "cluster check default\ncluster check < kubeconfig",
		Run: func(args []string) error {
			req.Name = command.Optional(args, 0)
			return checkCluster(c, req)
		},
	})
	addCandidateFlags(cmd.Flags(), &req)
	return cmd
}

func checkCluster(c *command.Call, req clusterops.Candidate) error {
	registered, err := c.Services.ClusterOps.Has(c.Actor, req.Name)
	if err != nil {
		return err
	}
	if !registered {
		req.Kubeconfig, err = readKubeconfig(c)
		if err != nil {
			return err
		}
	}
	check, err := c.Services.ClusterOps.Check(c.Ctx, c.Actor, req)
	if err != nil {
		return err
	}
	unusable := check.Err()
	c.Result(check, func() {
		c.Fields("Server", check.Server, "Version", check.Version, "CA hash", check.CAHash)
		if unusable != nil {
			return // the error lists the warnings too
		}
		for _, warning := range check.Warnings {
			c.Printf("warning: %s", warning)
		}
		c.Printf("dodo can use this cluster.")
	})
	if unusable != nil {
		return command.Outcome(unusable)
	}
	return nil
}

func clusterSet(c *command.Call) *cobra.Command {
	var flags clusterFlags
	return flags.add(command.New(command.Verb{
		Use: "set NAME",
		About: `Change a cluster's labels or addresses
Its environments' DNS records and its infrastructure apps follow.`,
		Example: "cluster set default --label region=eu\ncluster set edge --advertise-url https://203.0.113.1:8280",
		Run: func(args []string) error {
			req := flags.settings(c)
			if req.Labels == nil && req.PublicIPs == nil && req.AdvertiseURL == nil {
				return errs.Usage.Errorf("there is nothing to change").
					Hint("give --label, --public-ip or --advertise-url")
			}
			job, err := c.Services.ClusterOps.Set(c.Ctx, c.Actor, args[0], req)
			if err != nil {
				return err
			}
			return flags.job.Finish(c, job, func(jobs.Job) {
				_ = showCluster(c, args[0]) // the job is done, whatever has happened since
			})
		},
	}))
}

func clusterRemove(c *command.Call) *cobra.Command {
	var flags command.JobFlags
	var force bool
	cmd := command.New(command.Verb{
		Use: "remove NAME",
		About: "Give up a cluster that holds no environment\n" +
			"Its infrastructure apps go on running, and the key of its agent ends.",
		Example: "cluster remove edge",
		Run: func(args []string) error {
			job, err := c.Services.ClusterOps.Remove(c.Ctx, c.Actor, clusterops.Remove{
				Name: args[0], Force: force, Options: flags.Options(c),
			})
			if err != nil {
				return err
			}
			return flags.Finish(c, job, func(jobs.Job) { c.Printf("Cluster %s is removed.", args[0]) })
		},
	})
	cmd.Flags().BoolVar(&force, "force", false, "only forget it, as when it is gone")
	return flags.Add(cmd)
}
