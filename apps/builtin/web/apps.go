package web

import (
	"context"
	"io"

	"dodo/apps/builtin/auth"
	"dodo/store"
)

// Link is where a tile leads. An app whose sign-in is optional would not ask for one.
func (a App) Link() string {
	if a.Auth == store.AuthOptional && a.InGroups {
		return a.URLs[0] + auth.LoginPath
	}
	return a.URLs[0]
}

// IsLocked reports whether the app's groups keep the member out, and not only from signing in to it.
func (a App) IsLocked() bool {
	return !a.InGroups && (a.Auth == store.AuthRequired || a.Private && len(a.URLs) == 0)
}

// Tag is a word on a tile, and what it means.
type Tag struct{ Word, Meaning string }

// Tags say who reaches the app.
func (a App) Tags() (tags []Tag) {
	if a.Private {
		tags = append(tags, Tag{"private", "Open it from a device on the private network"})
	}
	switch {
	case a.IsLocked():
		tags = append(tags, Tag{"locked", "You are in none of its groups"})
	case !a.InGroups:
		tags = append(tags, Tag{"guest", "You can open it, but are in none of the groups that may sign in to it"})
	case a.Auth == store.AuthRequired:
		tags = append(tags, Tag{"sign-in", "Visitors must sign in"})
	}
	if a.HasExempt && a.Auth == store.AuthRequired {
		tags = append(tags, Tag{"open paths", "Some of its paths need no sign-in"})
	}
	if a.HasPorts && (a.Private || a.Auth == store.AuthRequired) {
		tags = append(tags, Tag{"open ports", "Its published ports are open to everybody"})
	}
	return tags
}

func (v *visit) launcher() {
	list, err := v.do.Apps(v.ctx)
	if err != nil {
		v.refuse(err)
		return
	}
	v.show("launcher", v.page("Apps", list), nil)
}

func (v *visit) liveLauncher() {
	send := v.stream("tiles")
	_ = v.do.Watch(v.ctx, func() { // the browser connects again
		if list, err := v.do.Apps(v.ctx); err == nil {
			send(list)
		}
	})
}

func (v *visit) catalogPage() {
	list, err := v.do.Catalog()
	if err != nil {
		v.refuse(err)
		return
	}
	v.show("catalog", v.page("Catalogue", list), nil)
}

// started leads to the page of the job that an operation has started.
func (v *visit) started(job string, err error) {
	if err != nil {
		v.refuse(err)
		return
	}
	v.redirect("/jobs/" + job)
}

func (v *visit) restartApp() { v.started(v.do.Restart(v.r.PathValue("app"))) }

func (v *visit) removePage() {
	form, err := v.form()
	if err != nil {
		v.refuse(err)
		return
	}
	v.show("remove", v.page("Remove "+form.Name, form.Name), nil)
}

func (v *visit) removeApp() {
	v.started(v.do.Remove(v.ctx, v.r.PathValue("app"), v.r.PostFormValue("purge") != ""))
}

type jobView struct {
	ID string
	Task
}

func (v *visit) jobPage() {
	ctx, enough := context.WithCancel(v.ctx)
	defer enough()
	job := jobView{ID: v.r.PathValue("id")}
	err := v.do.Follow(ctx, job.ID, func(t Task) {
		job.Task = t
		enough()
	})
	// Once it has shown the job, Follow may end with the cancellation.
	if err != nil && job.Title == "" {
		v.refuse(err)
		return
	}
	v.show("job", v.page(job.Title, job), nil)
}

func (v *visit) liveJob() {
	send, id := v.stream("progress"), v.r.PathValue("id")
	if err := v.do.Follow(v.ctx, id, func(t Task) { send(jobView{id, t}) }); err != nil {
		return // the browser connects again
	}
	_, _ = io.WriteString(v.w, "event: end\ndata:\n\n") // the browser may have left
}
