package pages

import (
	"slices"
	"strings"

	"dodo/apps/builtin/auth"
	"dodo/store"
)

// Entrance is the address at which the member comes into the app signed in.
func (a App) Entrance() string {
	switch {
	case a.SignInPath != "" && a.InGroups:
		return a.URLs[0] + a.SignInPath
	case a.Auth == store.AuthOptional && a.InGroups:
		return a.URLs[0] + auth.LoginPath
	}
	return a.URLs[0]
}

// Link is where a tile leads. A private app's address would only time out on a device with no tunnel.
func (a App) Link() string {
	if a.Private {
		return "/open/" + a.Name
	}
	return a.Entrance()
}

// IsLocked reports whether the app's groups keep the member out, and not only from signing in to it.
func (a App) IsLocked() bool {
	return !a.InGroups && (a.Auth == store.AuthRequired || a.Private && len(a.URLs) == 0)
}

// CanOpen reports whether the app has a website that may answer the member.
func (a App) CanOpen() bool {
	isThere := a.Change == nil || !a.Change.IsFirst
	return len(a.URLs) > 0 && !strings.Contains(a.URLs[0], "*") && !a.IsLocked() && isThere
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

type launcher struct {
	Apps []App
	Kept []Kept
}

func (v appPages) readLauncher() (l launcher, err error) {
	l.Apps, err = v.do.Views.List(v.ctx)
	if err != nil || !v.who.Role.Includes(store.Write) {
		return l, err
	}
	l.Kept, err = v.do.Views.Kept()
	return l, err
}

func (v appPages) launcher() {
	data, err := v.readLauncher()
	v.showOrRefuse("launcher", "Apps", data, err)
}

func (v appPages) liveLauncher() {
	send := v.stream("tiles")
	_ = v.do.Views.Watch(v.ctx, func() { // the browser connects again
		if data, err := v.readLauncher(); err == nil {
			send(data)
		}
	})
}

// openPrivateApp has the browser try the app, as only it knows whether its tunnel is on.
func (v appPages) openPrivateApp() {
	list, err := v.do.Views.List(v.ctx)
	if err != nil {
		v.refuse(err)
		return
	}
	i := slices.IndexFunc(list, func(a App) bool { return a.Name == v.appName() && a.CanOpen() })
	if i < 0 {
		v.notFound()
		return
	}
	v.mayFetch()
	v.show("open", v.page("Open "+list[i].Name, list[i]), nil)
}

func (v appPages) catalogPage() {
	list, err := v.do.Views.Catalog()
	v.showOrRefuse("catalog", "Catalogue", list, err)
}

func (v appPages) askToPurge() {
	kept, err := v.do.Views.Kept()
	if err != nil {
		v.refuse(err)
		return
	}
	if !slices.ContainsFunc(kept, func(k Kept) bool { return k.App == v.appName() }) {
		v.notFound()
		return
	}
	const text = "Its files, databases and generated passwords are deleted. This cannot be undone."
	v.ask("Delete the data of "+v.appName()+"?", question{text, "Delete the data", "/"})
}

func (v appPages) purge() {
	job, err := v.do.Changes.PurgeKept(v.ctx, v.appName())
	v.done(err, jobURL(job, ""))
}
