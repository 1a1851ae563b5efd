package appcmd

import (
	"maps"
	"slices"
	"strings"

	"dodo/apps"
	"dodo/provision/appedit"
	"dodo/provision/appops"
	"dodo/provision/builds"
	"dodo/provision/change"
	"dodo/provision/jobs"
	"dodo/provision/target"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/term"
	"dodo/store/util/errs"
)

const maxValues = 1 << 20

// request names an app, with the options that the flags give.
func (f *appFlags) request(c *command.Call, in target.Name, app string) appops.Request {
	req := appops.Request{Target: in, App: app, Options: f.job.Options(c)}
	if f.dryRun {
		req.DryRun = func(d change.DryRun) { c.Result(d, func() { printDryRun(c.Console, d) }) }
	}
	return req
}

// install runs a command that installs an app from a source, and follows its job.
func (f *appFlags) install(c *command.Call, in target.Name, app, source string) error {
	settings, err := f.settings(c, source)
	if err != nil {
		return err
	}
	if !settings.Build.IsEmpty() {
		return f.configureBuild(c, f.request(c, in, app), settings, true)
	}
	req := appops.Install{Request: f.request(c, in, app), Settings: settings, Upload: f.upload}
	job, err := c.Services.Apps.Install(c.Ctx, c.Actor, req)
	if err != nil {
		return err
	}
	return f.finish(c, job)
}

// update is install for an app that exists. source may be empty.
func (f *appFlags) update(c *command.Call, in target.Name, app, source string) error {
	settings, err := f.settings(c, source)
	if err != nil {
		return err
	}
	req := appops.Update{Request: f.request(c, in, app), Settings: settings, Upload: f.upload}
	forCode := settings.Credentials != "" && !f.givesImage() && c.Services.Builds.IsFetched(c.Actor, req.Request)
	if !settings.Build.IsEmpty() || forCode {
		return f.configureBuild(c, req.Request, settings, false)
	}
	job, err := c.Services.Apps.Update(c.Ctx, c.Actor, req)
	if err != nil {
		return err
	}
	return f.finish(c, job)
}

// settings returns what the flags ask for. It reads standard input, if they or source say so.
func (f *appFlags) settings(c *command.Call, source string) (appedit.Settings, error) {
	if f.stripPrefix != nil {
		f.StripPrefix = f.stripPrefix()
	}
	if f.replicas != nil {
		f.Image.Replicas = f.replicas()
	}
	if source != "-" {
		f.Source = source
	}
	if err := f.check(); err != nil {
		return appedit.Settings{}, err
	}
	if err := f.readInput(c.Console, source == "-"); err != nil {
		return appedit.Settings{}, err
	}
	return f.Settings, nil
}

// check finds the mistakes that need no look at the app.
func (f *appFlags) check() error {
	if err := checkFileFlag("values", f.values); err != nil {
		return err
	}
	if err := checkFileFlag("env-file", f.envFile); err != nil {
		return err
	}
	if f.Image.ExpandEnv && f.envFile == "" {
		return errs.Usage.Errorf("--expand-env is for a .env file").Hint("send one with: --env-file - < .env")
	}
	if f.givesImage() && !f.Build.IsEmpty() {
		return errs.Usage.Errorf("an app either runs an image or is built from code").
			Hint("leave out --image, or the flags of the build")
	}
	if git := f.Build.Git; git != "" && git != appedit.None {
		if err := builds.CheckURL(git); err != nil {
			return command.Mistyped(err)
		}
	}
	for _, port := range f.Publish {
		if port == "none" {
			continue
		}
		if _, err := apps.ParsePublished(port); err != nil {
			return command.Mistyped(err)
		}
	}
	for _, typed := range []string{f.SleepAfter, f.Build.PreviewsSleepAfter} {
		if _, err := apps.ParseSleep(typed); err != nil {
			return command.Mistyped(err)
		}
	}
	health := f.Image.Health
	if !slices.Contains([]string{"", "tcp", "none"}, health) && !strings.HasPrefix(health, "/") {
		cause := errs.Usage.Errorf("--health cannot be %q", health)
		return term.WithAdvice(cause, ": ", "give an HTTP path such as /healthz, tcp or none")
	}
	return nil
}

func (f *appFlags) givesImage() bool { return f.Image.Image != "" || f.upload != nil }

func checkFileFlag(name, value string) error {
	if value == "" || value == "-" {
		return nil
	}
	return errs.Usage.Errorf("dodo cannot read files on your machine").
		Hint("send this one on standard input: --%s - < %s", name, value)
}

func (f *appFlags) readInput(console *term.Console, hasChart bool) (err error) {
	hasValues, hasEnvFile := f.values == "-", f.envFile == "-"
	switch {
	case f.Image.Image == "-" && (hasChart || hasValues || hasEnvFile):
		return errs.Usage.Errorf("standard input cannot carry an image and something else").
			Hint("send the rest with a second command: ssh dodo app update")
	case f.Image.Image == "-":
		f.Image.Image = ""
		f.upload, err = console.OpenBinary("an image")
	case hasEnvFile && hasChart:
		return errs.Usage.Errorf("standard input cannot carry a .env file and something else").
			Hint("send the whole folder, with the .env file in it: tar -cz . | ssh dodo app install ENV - --name NAME")
	case hasEnvFile && hasValues:
		return errs.Usage.Errorf("standard input cannot carry a .env file and something else").
			Hint("give the values with --set, or send them with a second command: ssh dodo app update")
	case hasChart && hasValues:
		f.Archive, f.Values, err = readChartAndValues(console)
	case hasChart:
		f.Archive, err = readUpload(console)
	case hasValues:
		f.Values, err = console.ReadText("the values", maxValues)
	case hasEnvFile:
		f.Image.EnvFile, err = console.ReadText("a .env file", maxValues)
	}
	return err
}

// readUpload reads a chart archive, a compose file, or the tar file of its folder.
func readUpload(console *term.Console) ([]byte, error) {
	data, err := console.ReadBinary("a chart archive or a compose file", apps.MaxChartSize)
	if err != nil {
		return nil, err
	}
	return apps.ArchiveOfUpload(data)
}

// readChartAndValues reads a chart archive that is followed by a values file.
func readChartAndValues(console *term.Console) (archive, values []byte, err error) {
	const how = "send the chart and then the values, as in: " +
		"cat chart.tgz values.yaml | ssh dodo app install ENV - --values -"
	both, err := console.ReadBinary("a chart archive with its values", apps.MaxChartSize+maxValues)
	if err != nil {
		return nil, nil, err
	}
	archive, values, err = apps.SplitArchive(both)
	if err != nil {
		return nil, nil, errs.Invalid.Errorf("%w", err).Hint(how)
	}
	if len(values) == 0 {
		return nil, nil, errs.Usage.Errorf("standard input has a chart and no values").Hint(how)
	}
	return archive, values, nil
}

// finish follows the job of a change, unless that was a dry run.
func (f *appFlags) finish(c *command.Call, job jobs.Job) error {
	if f.dryRun {
		return nil
	}
	return f.job.Finish(c, job, func(job jobs.Job) { printChanged(c, job) })
}

func printDryRun(console *term.Console, d change.DryRun) {
	for _, name := range slices.Sorted(maps.Keys(d.Apps)) {
		file := strings.TrimSpace(strings.ReplaceAll(d.Apps[name], "\r\n", "\n"))
		console.Printf("# apps/%s.yaml\n%s\n# It makes: %s", name, file, strings.Join(d.Objects[name], ", "))
		for _, service := range d.Services[name] {
			console.Printf("# The service %s becomes %s", service.Name, strings.Join(service.Becomes, "\n#   "))
		}
		console.Printf("# Of the quota it takes %s.", d.Costs[name])
	}
	if len(d.Files) == 0 {
		console.Notef("This would change nothing.")
	} else {
		console.Notef("This passes the checks. Nothing was changed; leave out --dry-run to go ahead.")
	}
}
