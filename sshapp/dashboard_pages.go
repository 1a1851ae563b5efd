package sshapp

import (
	"context"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"dodo/apps"
	"dodo/provision"
	"dodo/store/util/text"
)

// pagerLines is as many as a pager keeps of a log that goes on.
const pagerLines = 2000

// pager shows what a command prints, as it comes.
type pager struct {
	*dashboard
	title string
	words []string
	stop  func()
	lines []string
	err   error
	// first is the first line on the screen. With atEnd, it follows the last.
	first, room int
	atEnd       bool
}

func (d *dashboard) openPager(title string, atEnd bool, words ...string) {
	ctx, stop := context.WithCancel(d.ctx)
	p := &pager{dashboard: d, title: title, words: words, stop: stop, atEnd: atEnd}
	d.open(p)
	run := d.command(ctx, p)
	run.errOut = p
	d.background(func() {
		if err := run.execute(sentLine(words)); ctx.Err() == nil {
			d.post(func() { p.err = err })
		}
	})
}

// Write takes whole lines, as commands print nothing less.
func (p *pager) Write(b []byte) (int, error) {
	lines := plainLines(text.Shorten(string(b), 32<<10))
	p.post(func() {
		p.lines = append(p.lines, lines...)
		p.lines = p.lines[max(len(p.lines)-pagerLines, 0):]
	})
	return len(b), nil
}

func (p *pager) update(_ tea.Msg, key string) {
	steps := map[string]int{"up": -1, "k": -1, "down": 1, "j": 1, "pgup": -p.room, "pgdown": p.room, "space": p.room, "home": -p.first}
	switch step, scrolls := steps[key]; {
	case scrolls:
		p.first, p.atEnd = max(p.first+step, 0), false
	case key == "end":
		p.atEnd = true
	case key == "esc" || key == "q":
		p.stop()
		p.back()
	}
}

func (p *pager) view(width, height int) screen {
	source := p.lines
	if p.atEnd {
		source = source[max(len(source)-height, 0):]
	}
	lines := append(wrap(source, width), p.errorLines(p.err, width)...)
	last := max(len(lines)-height, 0)
	shown := lines[min(p.first, last):]
	if p.atEnd {
		shown, p.first = lines[last:], last+len(p.lines)-len(source)
	} else if height < p.height {
		p.first = min(p.first, last)
	}
	p.room = height
	return screen{title: p.title, body: shown, command: p.words, keys: []string{"↑↓", "scroll", "end", "follow", "esc", "back"}}
}

// catalogPage offers the apps that an environment can have.
type catalogPage struct {
	*dashboard
	env  string
	list []provision.CatalogApp
	at   int
	err  error
}

func (d *dashboard) openCatalog(env string) {
	list, err := d.actor.Catalog(apps.Env)
	d.open(&catalogPage{dashboard: d, env: env, list: list, err: err})
}

func (c *catalogPage) update(_ tea.Msg, key string) {
	switch c.at = moved(c.at, len(c.list), key); {
	case key == "esc" || key == "q":
		c.back()
	case key == "enter" && len(c.list) > 0:
		var form apps.Form
		if form, c.err = c.actor.AppForm(c.ctx, c.env, c.list[c.at].Name, ""); c.err == nil {
			c.open(c.installForm(c.env, form))
		}
	}
}

func (c *catalogPage) view(width, height int) screen {
	s := screen{title: "Add an app to " + c.env, keys: []string{"↑↓", "choose", "enter", "next", "esc", "back"}, body: c.errorLines(c.err, width)}
	if len(c.list) == 0 {
		return s
	}
	var rows [][]string
	for _, app := range c.list {
		rows = append(rows, []string{app.Name, c.style.paint(dim, text.Line(app.Description))})
	}
	lines := align(rows)
	for i := range lines {
		lines[i] = c.cursor(i == c.at, lines[i])
	}
	app := c.list[c.at]
	about := slices.Concat([]string{""}, wrap([]string{text.Line(strings.TrimSpace(app.Name+" "+app.AppVersion) + ": " + app.Description)}, width), s.body)
	s.body, s.command = slices.Concat(around(lines, c.at, height-len(about)), about), []string{"app", "catalog", app.Name}
	return s
}
