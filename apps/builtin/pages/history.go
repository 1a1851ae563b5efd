package pages

import (
	"slices"
	"strings"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// These are an app's pages about its past: logs, releases and backups.

const (
	logLines   = 300
	maxLogLine = 2000
)

type logs struct {
	Text string
	// Crashed means that they are from before the last restart. Missing says why there are none.
	Crashed bool
	Missing string
}

func (v appPages) logsPage() {
	v.showApp("logs", func() (any, error) {
		part := logs{Crashed: v.r.URL.Query().Has("crashed")}
		lines, err := v.do.Views.Logs(v.ctx, v.appName(), part.Crashed, logLines)
		if err != nil {
			part.Missing = sentence(err)
		}
		for i, line := range lines {
			lines[i] = text.Shorten(text.Plain(line), maxLogLine)
		}
		part.Text = strings.Join(lines, "\n")
		return part, nil
	}, nil)
}

func (v appPages) releasesPage() {
	v.showApp("releases", func() (any, error) { return v.do.Views.Releases(v.appName()) }, nil)
}

func (v appPages) askToRollBack() {
	list, err := v.do.Views.Releases(v.appName())
	if err != nil {
		v.refuse(err)
		return
	}
	i := slices.IndexFunc(list, func(r Release) bool { return r.Revision == v.r.PathValue("revision") })
	if i < 0 {
		v.notFound()
		return
	}
	effect := "It gets the version and the settings that it had on " + text.Stamp(list[i].Time) +
		", including who could reach it. Its data stays as it is now."
	v.ask("Roll "+v.appName()+" back?", question{effect, "Roll back", "/apps/" + v.appName() + "/releases"})
}

func (v appPages) rollBack() {
	v.started(v.do.Changes.RollBack(v.ctx, v.appName(), v.r.PathValue("revision")))
}

func (v appPages) backupsPage() {
	v.showApp("backups", func() (any, error) { return v.do.Views.Backups(v.appName()) }, nil)
}

type restoreForm struct {
	Backup
	App, As string
}

func (v appPages) chosenBackup() (Backup, error) {
	backups, err := v.do.Views.Backups(v.appName())
	if err != nil {
		return Backup{}, err
	}
	for _, b := range backups.List {
		if b.Target == v.r.PathValue("target") && b.ID == v.r.PathValue("id") {
			return b, nil
		}
	}
	return Backup{}, errs.NotFound.Errorf("there is no such backup any more").Hint("choose another")
}

func (v appPages) restorePage() {
	backup, err := v.chosenBackup()
	v.showOrRefuse("restore", "Restore "+v.appName(), restoreForm{backup, v.appName(), v.appName() + "-copy"}, err)
}

func (v appPages) restore() {
	backup, err := v.chosenBackup()
	if err != nil {
		v.refuse(err)
		return
	}
	form, as, restored := restoreForm{backup, v.appName(), strings.TrimSpace(v.r.PostFormValue("as"))}, "", v.appName()
	// Only a clear choice replaces data.
	if v.r.PostFormValue("how") != "replace" {
		as, restored = form.As, form.As
	}
	if restored == "" {
		v.show("restore", v.page("Restore "+form.App, form), errs.Invalid.Errorf("the copy needs a name"))
		return
	}
	job, err := v.do.Changes.Restore(v.ctx, form.App, backup, as)
	if err != nil {
		v.show("restore", v.page("Restore "+form.App, form), err)
		return
	}
	v.redirect(jobURL(job, restored))
}
