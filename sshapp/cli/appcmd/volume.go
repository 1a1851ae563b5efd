package appcmd

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"dodo/apps"
	"dodo/provision/appedit"
	"dodo/provision/appops"
	"dodo/provision/files"
	"dodo/provision/jobs"
	"dodo/provision/target"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/term"
)

// Volume is the noun volume.
func Volume(c *command.Call) *cobra.Command {
	return command.Noun("volume", "List volumes, and share one between apps",
		volumeList(c), volumeCreate(c), volumeGrow(c), volumeRemove(c))
}

func volumeList(c *command.Call) *cobra.Command {
	return command.New(command.Verb{
		Use:     "list ENV",
		About:   "List an environment's volumes, with the paths at which sftp, scp and rsync find them",
		Example: "volume list home",
		Run: func(args []string) error {
			list, err := c.Services.Files.List(c.Ctx, c.Actor, args[0])
			if err != nil {
				return err
			}
			term.Columns[files.Volume]{
				Header: "PATH SIZE SHARED-WITH",
				Row: func(v files.Volume) []string {
					return []string{v.Path, v.Size,
						strings.Join(v.MountedBy, ", ")}
				},
				Empty: fmt.Sprintf("No volumes yet. Make a shared one with: ssh dodo volume create %s media", args[0]),
			}.Result(c.Console, list)
			return nil
		},
	})
}

func volumeRequest(c *command.Call, flags *command.JobFlags, args []string) appops.Request {
	return appops.Request{Target: target.EnvNamed(args[0]), App: args[1], Options: flags.Options(c)}
}

func volumeCreate(c *command.Call) *cobra.Command {
	var flags command.JobFlags
	var size string
	cmd := command.New(command.Verb{
		Use: "create ENV NAME",
		About: `Make a volume that several apps can mount
It is an app with no pods, so app backup and app restore take its name.`,
		Example: "volume create home media --size 100Gi",
		Run: func(args []string) error {
			settings := appedit.Settings{Source: apps.VolumeChart, SetString: []string{"size=" + size}}
			job, err := c.Services.Apps.Install(c.Ctx, c.Actor, appops.Install{
				Request: volumeRequest(c, &flags, args), Settings: settings,
			})
			if err != nil {
				return err
			}
			return flags.Finish(c, job, func(jobs.Job) {
				c.Printf("Give it to an app with: ssh dodo app update %s APP --mount %s:/%[2]s", args[0], args[1])
				c.Printf("Copy files to it with: rsync -a FOLDER/ dodo:%s/%s/", args[0], args[1])
			})
		},
	})
	cmd.Flags().StringVar(&size, "size", "10Gi", "its `size`")
	return flags.Add(cmd)
}

func volumeGrow(c *command.Call) *cobra.Command {
	var flags command.JobFlags
	return flags.Add(command.New(command.Verb{
		Use: "grow ENV NAME SIZE",
		About: `Make a shared volume larger
An app's own volume grows with app update: --volume for an image, and --set for a compose file or a chart.`,
		Example: "volume grow home media 150Gi",
		Run: func(args []string) error {
			job, err := c.Services.Apps.GrowVolume(c.Ctx, c.Actor, volumeRequest(c, &flags, args), args[2])
			if err != nil {
				return err
			}
			return flags.Finish(c, job, func(jobs.Job) { c.Printf("%s has %s.", args[1], args[2]) })
		},
	}))
}

func volumeRemove(c *command.Call) *cobra.Command {
	var flags command.JobFlags
	var purge bool
	cmd := command.New(command.Verb{
		Use: "remove ENV NAME",
		About: `Remove a shared volume that no app mounts
Its files stay, and a volume of the same name finds them again.`,
		Example: "volume remove home media --purge",
		Run: func(args []string) error {
			req := appops.Remove{Request: volumeRequest(c, &flags, args), Purge: purge}
			job, err := c.Services.Apps.RemoveVolume(c.Ctx, c.Actor, req)
			if err != nil {
				return err
			}
			return flags.Finish(c, job, func(jobs.Job) { printRemoved(c, "volume", req) })
		},
	})
	cmd.Flags().BoolVar(&purge, "purge", false, "also delete its files, for good")
	return flags.Add(cmd)
}
