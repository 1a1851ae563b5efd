package appcmd

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"dodo/apps"
	"dodo/provision/appedit"
	"dodo/provision/appops"
	"dodo/provision/appstatus"
	"dodo/provision/builds"
	"dodo/provision/jobs"
	"dodo/provision/target"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/cmdline"
	"dodo/sshapp/view"
	"dodo/store/util/errs"
)

func appCreate(c *command.Call) *cobra.Command {
	var flags appFlags
	var cmd *cobra.Command
	cmd = command.New(command.Verb{
		Use: "create ENV NAME [-- COMMAND...]",
		About: `Make an app for your own code, with its settings, before its first push
A first push alone makes one too: git push dodo:ENV/NAME main`,
		Example: `app create home shop --link postgresql --env-file - < .env
app create home api --build-dir services/api --secret TOKEN=api-token`,
		Run: func(args []string) error {
			args, flags.Image.Command = command.SplitAtDash(cmd, args)
			if len(args) != 2 {
				return errs.Usage.Errorf("give ENV and NAME, and any command after --").
					Hint("usage: %s\n%s", command.UsageLine(cmd), cmdline.QuotingHelp)
			}
			flags.Build.FromCode = true
			return flags.install(c, target.EnvNamed(args[0]), args[1], apps.ImageChart)
		},
	})
	flags.addContainer(cmd.Flags())
	flags.addGit(cmd.Flags())
	flags.addBuild(cmd.Flags())
	flags.addCredentials(cmd.Flags())
	flags.addReuseData(cmd.Flags())
	return flags.add(cmd)
}

// configureBuild runs a command with settings for an app's build, and follows the build that they may start.
func (f *appFlags) configureBuild(c *command.Call, req appops.Request, settings appedit.Settings, isNew bool) error {
	settings.Build.Credentials, settings.Credentials = settings.Credentials, ""
	job, err := c.Services.Builds.Configure(c.Ctx, c.Actor, req, settings, isNew)
	if err != nil || f.dryRun {
		return err
	}
	return f.job.Finish(c, job, func(jobs.Job) {
		app, err := c.Services.AppStatus.Status(c.Ctx, c.Actor, req.Target, req.App)
		if err != nil {
			return // the job is done, whatever has happened since
		}
		view.PrintAppSummaries(c.Console, req.Target.Text, app.App)
		if settings.Build.Git != "" && app.Code != nil && app.Code.Webhook != "" {
			c.Printf("To deploy each push, give the repository the webhook %s", webhookOf(app.Code, req.Target.Text))
		}
	})
}

func webhookOf(code *appstatus.Code, env string) string {
	if code == nil || code.Webhook == "" {
		return ""
	}
	return fmt.Sprintf("%s; its secret: ssh dodo secret get %s %s", code.Webhook, env, code.WebhookSecret)
}

func appRebuild(c *command.Call) *cobra.Command {
	var flags command.JobFlags
	var req builds.Rebuild
	cmd := command.New(command.Verb{
		Use: "rebuild ENV NAME",
		About: `Build an app's latest code again, and release it
Code that is on another host is fetched first.`,
		Example: "app rebuild home shop\napp rebuild home shop --no-cache\napp rebuild home shop --preview feature",
		Run: func(args []string) error {
			req.Request = appops.Request{Target: target.EnvNamed(args[0]), App: args[1], Options: flags.Options(c)}
			job, app, err := c.Services.Builds.Rebuild(c.Ctx, c.Actor, req)
			if err != nil {
				return err
			}
			return flags.Finish(c, job, func(jobs.Job) { printSummary(c, args[0], app) })
		},
	})
	cmd.Flags().BoolVar(&req.NoCache, "no-cache", false, "run every step again, on the newest base images")
	cmd.Flags().StringVar(&req.Preview, "preview", "", "build this `branch`, and run it as a preview")
	return flags.Add(cmd)
}

type dockerfileResult struct {
	Dockerfile string `json:"dockerfile"`
}

func appDockerfile(c *command.Call) *cobra.Command {
	return command.New(command.Verb{
		Use: "dockerfile ENV NAME",
		About: `Show the Dockerfile with which an app's code is built
To change one that dodo has written, save it in your repository as Dockerfile.`,
		Example: "app dockerfile home shop > Dockerfile",
		ForFile: true,
		Run: func(args []string) error {
			req := appops.Request{Target: target.EnvNamed(args[0]), App: args[1]}
			file, err := c.Services.Builds.Dockerfile(c.Ctx, c.Actor, req)
			if err != nil {
				return err
			}
			c.Resultf(dockerfileResult{file}, "%s", strings.TrimSpace(strings.ReplaceAll(file, "\r\n", "\n")))
			return nil
		},
	})
}
