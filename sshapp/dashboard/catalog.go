package dashboard

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"dodo/apps"
	"dodo/provision/appops"
	"dodo/sshapp/term"
	"dodo/store/util/text"
)

// catalogPage offers the apps that an environment can have.
type catalogPage struct {
	*dashboard
	env  string
	list []appops.CatalogApp
	at   int
	err  error
}

func (d *dashboard) openCatalog(env string) {
	list, err := d.call.Services.Apps.ListCatalog(d.call.Actor, apps.Env)
	d.open(&catalogPage{dashboard: d, env: env, list: list, err: err})
}

func (c *catalogPage) update(_ tea.Msg, key string) {
	c.at = moved(c.at, len(c.list), key)
	switch {
	case key == "esc" || key == "q":
		c.back()
	case key == "enter" && len(c.list) > 0:
		c.openForm()
	}
}

func (c *catalogPage) openForm() {
	form, err := c.call.Services.Apps.Form(c.call.Ctx, c.call.Actor, c.env, c.list[c.at].Name, "")
	c.err = err
	if err != nil {
		return
	}
	c.open(c.installForm(c.env, form))
}

func (c *catalogPage) draw(width, height int) screen {
	s := screen{
		title: "Add an app to " + c.env,
		keys:  []string{"↑↓", "choose", "enter", "next", "esc", "back"},
		body:  c.errorLines(c.err, width),
	}
	if len(c.list) == 0 {
		return s
	}
	var rows [][]string
	for _, app := range c.list {
		rows = append(rows, []string{app.Name, c.style.Paint(term.Dim, text.Line(app.Description))})
	}
	lines := term.Align(rows)
	for i := range lines {
		lines[i] = c.cursor(i == c.at, lines[i])
	}
	app := c.list[c.at]
	description := text.Line(strings.TrimSpace(app.Name+" "+app.AppVersion) + ": " + app.Description)
	about := slices.Concat([]string{""}, term.Wrap([]string{description}, width), s.body)
	s.body = slices.Concat(around(lines, c.at, height-len(about)), about)
	s.command = []string{"app", "catalog", app.Name}
	return s
}
