package appspec

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"dodo/apps"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// completeImage checks and records what is particular to an app that runs one image.
func (a *App) completeImage() error {
	if !a.RunsImage() {
		key, found := firstGiven(map[string]bool{
			"build": a.Build != nil, "image": a.Image != nil, "links": a.Links != nil && a.Chart.Compose == nil,
		})
		if !found {
			return nil
		}
		cause := errs.Invalid.Errorf("%s is for apps whose source is image", key)
		return a.Doc.Wrap([]string{key}, cause.Hint("a chart's own inputs go under values"))
	}
	if a.Build != nil {
		if err := a.Build.Check(); err != nil {
			return a.Doc.Wrap([]string{"build"}, err)
		}
	}
	r := &a.Revision
	r.Image, r.Built, r.Processes = a.ImageName(), a.Build != nil, a.Processes()
	if a.Image != nil {
		if a.Values["image"] != nil {
			cause := errs.Invalid.Errorf("the app has an image that dodo keeps, and another under values")
			return a.Doc.Wrap([]string{"values", "image"}, cause.Hint("remove one, or use `app update --image`"))
		}
		r.KeptImage, r.Code = a.Image.Digest, a.Image.Commit
		r.Image = cmp.Or(a.Image.From, repo.Short(a.Image.Commit), text.Shorten(a.Image.Digest, 20))
	}
	if command := a.Commands()[apps.ReleaseProcess]; command != "" && !r.AwaitsCode() {
		r.ReleaseCommand = hashOf([]any{command, cmp.Or(r.KeptImage, r.Image), a.Links})
	}
	return a.checkProcesses()
}

func (a *App) checkProcesses() error {
	for _, process := range a.Revision.Processes {
		if err := apps.CheckProcessName("process", process.Name); err != nil {
			return a.Doc.Wrap([]string{"values", "processes", process.Name}, err)
		}
	}
	cron := a.ImageValues().Cron
	for _, name := range slices.Sorted(maps.Keys(cron)) {
		_, err := cron[name].Next(time.Now())
		if err := errors.Join(apps.CheckProcessName("cron job", name), err); err != nil {
			return a.Doc.Wrap([]string{"values", "cron", name}, err)
		}
	}
	if !a.HasWeb() && len(a.WebsitesWith(a.Chart)) > 0 {
		cause := errs.Invalid.Errorf("the app has a website, and its Procfile has no web process")
		return a.Doc.Wrap([]string{"websites"}, cause.Hint("add a line `web: COMMAND`, or use --expose none"))
	}
	return nil
}

func (l *Loader) locateImage(a *App) (err error) {
	env, isEnv := a.Target.(target.Env)
	if !isEnv || a.Image == nil {
		return nil
	}
	a.kept.reference = l.Images.Reference(env.Record, a.Name, a.Image.Digest)
	a.kept.pullSecret, err = l.Images.PullSecret(env.Record)
	a.Hide.Add(a.kept.pullSecret)
	return err
}

// CheckImage refuses an app whose image its environment does not have.
func (l *Loader) CheckImage(a *App) error {
	env, isEnv := a.Target.(target.Env)
	if !isEnv || a.Image == nil || l.Images.Has(env.Record, a.Image.Digest) {
		return nil
	}
	cause := errs.NotFound.Errorf(
		"%s does not have the image of %s, as dodo keeps only the last %d that an app has run",
		env, a.Revision.Image, store.KeptImages)
	return a.Doc.Wrap([]string{"image"}, cause.Hint("push that commit again, or give the image again with --image"))
}

// addImageValues tells the image chart what to run, so that it need know of no Procfile and of no shell.
func (a *App) addImageValues(values, own map[string]any) {
	commands, processes := a.Commands(), []any{}
	for _, p := range a.Revision.Processes {
		processes = append(processes,
			map[string]any{"name": p.Name, "replicas": p.Replicas, "command": apps.Words(commands[p.Name])})
	}
	own["processes"] = processes
	if len(a.Mounts) > 0 {
		own["mounts"] = a.mountValues()
	}
	if a.Build != nil {
		own["port"] = a.WebPort()
	}
	switch {
	case a.Image != nil:
		values["image"], own["pullSecret"], own["arch"] = a.kept.reference, a.kept.pullSecret, a.Image.Arch
	case a.Revision.AwaitsCode():
		values["image"], own["awaitsCode"] = "none", true
	}
}

// defaultStartTimeout is for code, whose push should not wait for minutes to hear of a wrong port.
const defaultStartTimeout = time.Minute

func (a *App) startTimeout() time.Duration {
	given := time.Duration(a.ImageValues().StartTimeout) * time.Second
	if given == 0 && a.Build != nil {
		return defaultStartTimeout
	}
	return given
}
