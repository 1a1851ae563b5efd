package dashboard

import (
	"context"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"dodo/provision/appstatus"
	"dodo/provision/envs"
	"dodo/provision/jobs"
	"dodo/provision/task"
	"dodo/provision/usage"
	"dodo/sshapp/cmdline"
	"dodo/sshapp/term"
	"dodo/sshapp/view"
	"dodo/store/util/text"
)

var appLooks = map[appstatus.State]struct{ mark, colour string }{
	appstatus.Running:  {"●", term.Green},
	appstatus.Starting: {"◐", term.Cyan},
	appstatus.Pending:  {"○", term.Yellow},
	appstatus.Building: {"◐", term.Cyan},
	appstatus.Sleeping: {"◌", term.Dim},
	appstatus.Stopped:  {"○", term.Dim},
	appstatus.Failing:  {"✗", term.Red},
}

// homePage has the environments as tabs, and the chosen one's apps and jobs.
type homePage struct {
	*dashboard
	// envs is nil until they are known.
	envs      []envs.Env
	chosen    string
	status    envs.Status
	usage     usage.Env
	stopWatch func()
	at        int
	// notice is the last command, and what it has said.
	notice  []string
	ticking bool
	frame   int
}

func (h *homePage) envIndex() int {
	return slices.IndexFunc(h.envs, func(env envs.Env) bool { return env.Name == h.chosen })
}

func (h *homePage) setEnvs(list []envs.Env) {
	was := h.envIndex()
	h.envs = list
	// One that was chosen as its job began may not be listed yet.
	if h.envIndex() >= 0 || was < 0 && h.chosen != "" {
		return
	}
	h.choose("")
	if len(list) > 0 {
		h.choose(list[0].Name)
	}
}

func (h *homePage) choose(name string) {
	if name == h.chosen {
		return
	}
	h.stopWatch()
	h.chosen, h.status, h.usage, h.at = name, envs.Status{}, usage.Env{}, 0
	if name == "" {
		return
	}
	ctx, stop := context.WithCancel(h.call.Ctx)
	h.stopWatch = stop
	h.background(func() { h.followUsage(ctx, name) })
	h.background(func() {
		// The list tells if it is gone.
		_ = h.call.Services.Envs.WatchStatus(ctx, h.call.Actor, name, func(status envs.Status) {
			h.post(func() {
				if ctx.Err() == nil {
					h.setStatus(status)
				}
			})
		})
	})
}

// setStatus keeps the cursor on its app, so that a key never hits one that has slid under it.
func (h *homePage) setStatus(status envs.Status) {
	if i := slices.IndexFunc(status.Apps, func(app appstatus.App) bool { return app.Name == h.app() }); i >= 0 {
		h.at = i
	}
	h.status, h.at = status, moved(h.at, len(status.Apps), "")
	h.tick()
}

// tick moves the spinners and times of unfinished jobs. It reads nothing, and stops with the last of them.
func (h *homePage) tick() {
	if h.ticking || !slices.ContainsFunc(h.status.Jobs, func(job jobs.Job) bool { return !job.State.Ended() }) {
		return
	}
	h.ticking = true
	time.AfterFunc(2*view.FrameTime, func() {
		h.post(func() {
			h.ticking, h.frame = false, h.frame+1
			h.tick()
		})
	})
}

func (h *homePage) app() string {
	if h.at < len(h.status.Apps) {
		return h.status.Apps[h.at].Name
	}
	return ""
}

// tell shows how a command has ended. The advice after a result is for a shell, so it is left out.
func (h *homePage) tell(words []string, result string, err error) {
	result, _, _ = strings.Cut(result, "\nNext:")
	said := slices.DeleteFunc(term.PlainLines(result), func(line string) bool { return line == "" })
	typed := h.style.Paint(term.Cyan, "$ "+cmdline.Typed(words))
	h.notice = slices.Concat([]string{typed}, said, h.errorLines(err, h.width-2))
}

func (h *homePage) update(_ tea.Msg, key string) {
	env, app := h.chosen, h.app()
	h.at = moved(h.at, len(h.status.Apps), key)
	switch {
	case key == "n":
		h.open(h.envForm())
	case key == "?":
		h.openPager("Help", false, "help")
	case key == "esc":
		h.notice = nil
	case len(h.envs) == 0:
	case key == "right" || key == "tab":
		h.notice = nil
		h.choose(h.envs[(h.envIndex()+1)%len(h.envs)].Name)
	case key == "left" || key == "shift+tab":
		h.notice = nil
		h.choose(h.envs[(max(h.envIndex(), 0)+len(h.envs)-1)%len(h.envs)].Name)
	case key == "a":
		h.openCatalog(env)
	case key == "e":
		h.openPager(env, false, "env", "status", env)
	case key == "t":
		h.openPager("Usage of "+env, false, "env", "top", env)
	case key == "p":
		h.openPager("Sign in to "+env, false, "login", env)
	case app == "":
	case key == "enter":
		h.openPager(app+" in "+env, false, "app", "status", env, app)
	case key == "l":
		h.openPager("Logs of "+app+" in "+env, true, "app", "logs", env, app, "--follow", "--tail", "200")
	case key == "r":
		words := []string{"app", "restart", env, app}
		h.act(words, func(err error) { h.tell(words, "", err) })
	case key == "x":
		h.open(h.removeForm(env, app))
	}
}

func (h *homePage) draw(width, height int) screen {
	switch {
	case h.envs == nil:
		return screen{}
	case len(h.envs) == 0:
		return h.welcome(width)
	}
	s := screen{title: h.tabs(width - 6), command: []string{"app", "catalog"}, keys: []string{"a", "add app"}}
	if app := h.app(); app != "" {
		s.command = []string{"app", "status", h.chosen, app}
		s.keys = append(s.keys, "enter", "details", "l", "logs", "r", "restart", "x", "remove")
	}
	s.keys = append(s.keys, "p", "portal link", "e", "environment", "t", "usage", "n", "new")
	if len(h.envs) > 1 {
		s.keys = append(s.keys, "←→", "switch")
	}
	s.keys = append(s.keys, "?", "help", "q", "quit")
	if h.status.Name == "" {
		return s
	}
	var notice []string
	// A link must stay whole, so lines break only at the edge.
	for _, line := range h.notice {
		notice = append(notice, strings.Split(ansi.Hardwrap(line, width, true), "\n")...)
	}
	notice = notice[:min(len(notice), height/2)]
	if len(notice) > 0 {
		notice = append([]string{""}, notice...)
	}
	jobs := h.jobLines(width, (height-len(notice))*2/3-2)
	s.body = []string{h.status.Domain + "  " + h.style.Paint(term.Dim, string(h.status.State)), h.usageLine()}
	s.body = slices.Concat(s.body, h.appLines(height-2-len(jobs)-len(notice)), jobs, notice)
	return s
}

// welcome is the page of a user who has no environment.
func (h *homePage) welcome(width int) screen {
	bold := func(s string) string { return h.style.Paint(term.Bold, s) }
	body := []string{
		bold("Welcome. You have no environment yet."),
		"",
		"An environment is your private cloud: " +
			"a domain with certificates, sign-in, a private network, and a place for apps.",
		"",
		"Press " + bold("n") + " to create one. Then press " + bold("a") + " to add a first app.",
	}
	return screen{
		title:   h.call.Actor.Whoami().User,
		body:    term.Wrap(body, width),
		command: []string{"env", "create", "home"},
		keys:    []string{"n", "new environment", "?", "help", "q", "quit"},
	}
}

func (h *homePage) tabs(width int) string {
	var tabs []string
	for _, env := range h.envs {
		if env.Name == h.chosen {
			tabs = append(tabs, h.style.Paint(term.Bold+";"+term.Cyan, "["+env.Name+"]"))
		} else {
			tabs = append(tabs, " "+env.Name+" ")
		}
	}
	first := max(h.envIndex(), 0)
	for last := first; first > 0 && ansi.StringWidth(strings.Join(tabs[first-1:last+1], " ")) < width-12; {
		first--
	}
	if first > 0 {
		tabs[first] = "… " + tabs[first]
	}
	return strings.Join(tabs[first:], " ")
}

func (h *homePage) appLines(room int) []string {
	if len(h.status.Apps) == 0 {
		return []string{"No apps yet. Press " + h.style.Paint(term.Bold, "a") + " to choose one from the catalogue."}
	}
	rows := [][]string{{"APP", "STATE", "ADDRESS"}}
	for _, app := range h.status.Apps {
		look, more := appLooks[app.State], strings.Join(view.AppAddresses(app), " ")
		if app.Problem != "" {
			more = text.FirstLine(app.Problem)
		}
		state := h.style.Paint(look.colour, look.mark+" "+string(app.State))
		rows = append(rows, []string{app.Name, state, text.Line(more)})
	}
	lines := term.Align(rows)
	for i := range h.status.Apps {
		lines[i+1] = h.cursor(i == h.at, lines[i+1])
	}
	return append([]string{"  " + h.style.Paint(term.Dim, lines[0])}, around(lines[1:], h.at, room-1)...)
}

// jobLines fold what is done, if there is no room for it or all is.
func (h *homePage) jobLines(width, room int) (lines []string) {
	for _, fold := range []bool{false, true} {
		lines = []string{""}
		for _, job := range h.status.Jobs {
			tree := view.Tree{Style: h.style, Spin: view.Spinner(h.frame), FoldDone: fold || job.State == task.Done}
			lines = append(lines, term.Wrap(tree.Job(job), width)...)
		}
		if len(lines) <= room {
			break
		}
	}
	return lines[:min(len(lines), max(room, 0))]
}
