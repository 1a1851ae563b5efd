// Package dashboard owns what `ssh dodo` shows on a terminal. It reads through the actor, and every
// change that it makes is a command, which it shows and runs as if it were typed.
package dashboard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"

	"dodo/provision/envs"
	"dodo/provision/jobs"
	"dodo/sshapp/cli"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/cmdline"
	"dodo/sshapp/term"
	"dodo/store/util/guard"
)

// dashboard is the program's model: the open pages, and what they share.
type dashboard struct {
	// session runs the pages' commands, and call is the dashboard's own.
	session       *cli.Session
	call          *command.Call
	program       *tea.Program
	style         term.Style
	width, height int
	home          *homePage
	// over are the pages that are open above home.
	over []page
}

// page is one screen. Its methods run on the program's goroutine.
type page interface {
	draw(width, height int) screen
	// update gets keys and pasted text.
	update(msg tea.Msg, key string)
}

type screen struct {
	title string
	body  []string
	// command is the one that the page stands for, and keys are pairs of a key and what it does.
	command []string
	keys    []string
}

// event is work for the program's goroutine.
type event func()

// Run shows the dashboard on a console that CanDraw, until the user leaves it, and ends the call.
func Run(session *cli.Session, c *command.Call) error {
	defer c.Cancel(nil)
	release, err := session.Begin(c)
	if err != nil {
		return err
	}
	defer release()
	d := &dashboard{session: session, call: c, style: c.Style()}
	d.home = &homePage{dashboard: d, stopWatch: func() {}}
	d.program = tea.NewProgram(d,
		tea.WithContext(c.Ctx),
		tea.WithInput(c.Raw),
		tea.WithOutput(c.Out),
		tea.WithoutSignalHandler(),
		tea.WithEnvironment([]string{"TERM=" + c.Terminal.Name}),
		tea.WithColorProfile(colorprofile.ANSI),
		tea.WithFPS(30),
		tea.WithWindowSize(windowSize(c.Terminal.Size())),
	)
	d.background(d.watchWindow)
	d.background(d.watchEnvs)
	_, err = d.program.Run()
	if c.Ctx.Err() != nil {
		return context.Cause(c.Ctx)
	}
	return err
}

func (d *dashboard) watchWindow() {
	for {
		width, height, ok := d.call.Terminal.NextSize(d.call.Ctx)
		if !ok {
			return
		}
		width, height = windowSize(width, height)
		d.program.Send(tea.WindowSizeMsg{Width: width, Height: height})
	}
}

// watchEnvs keeps the list of environments current. The dashboard ends with it.
func (d *dashboard) watchEnvs() {
	err := d.call.Services.Envs.WatchList(d.call.Ctx, d.call.Actor, func(list []envs.Env) {
		d.post(func() { d.home.setEnvs(list) })
	})
	d.call.Cancel(err)
}

// windowSize bounds what a client claims, as every cell takes memory.
func windowSize(width, height int) (int, int) {
	return min(max(cmp.Or(width, 80), 20), 400), min(max(cmp.Or(height, 24), 8), 200)
}

func (d *dashboard) background(fn func()) {
	go func() {
		defer guard.Catch(new(error))
		fn()
	}()
}

// post must not be called on the program's goroutine.
func (d *dashboard) post(fn func()) { d.program.Send(event(fn)) }

func (d *dashboard) top() page {
	if len(d.over) == 0 {
		return d.home
	}
	return d.over[len(d.over)-1]
}

func (d *dashboard) open(p page) { d.over = append(d.over, p) }

func (d *dashboard) back() { d.over = d.over[:max(len(d.over)-1, 0)] }

// Init implements tea.Model.
func (d *dashboard) Init() tea.Cmd { return nil }

// Update implements tea.Model.
func (d *dashboard) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case event:
		msg()
	case tea.WindowSizeMsg:
		d.width, d.height = windowSize(msg.Width, msg.Height)
	case tea.PasteMsg:
		d.top().update(msg, "")
	case tea.KeyPressMsg:
		if key := msg.String(); key == "ctrl+c" || key == "q" && len(d.over) == 0 {
			return d, tea.Quit
		}
		d.top().update(msg, msg.String())
	}
	return d, nil
}

// View implements tea.Model.
func (d *dashboard) View() tea.View {
	width, height := windowSize(d.width, d.height)
	inner := width - 2
	// The foot comes first, as it decides how much room is left.
	probe := d.top().draw(inner, height)
	foot := []string{d.style.Paint(term.Dim, strings.Repeat("─", inner))}
	if len(probe.command) > 0 {
		lines := strings.Split(ansi.Hardwrap("$ "+cmdline.Typed(probe.command), inner, true), "\n")
		for _, line := range lines[:min(len(lines), height/6)] {
			foot = append(foot, d.style.Paint(term.Cyan, line))
		}
	}
	foot = append(foot, d.keyLines(probe.keys, inner)...)
	room := max(height-2-len(foot), 1)
	shown := d.top().draw(inner, room)
	title := d.style.Paint(term.Bold, "dodo") + "  " + shown.title
	lines := append([]string{title, ""}, shown.body[:min(len(shown.body), room)]...)
	lines = append(append(lines, make([]string, 2+room-len(lines))...), foot...)
	for i, line := range lines {
		lines[i] = " " + ansi.Truncate(line, inner, "…")
	}
	return tea.View{Content: strings.Join(lines[:min(len(lines), height)], "\n"), AltScreen: true}
}

func (d *dashboard) keyLines(pairs []string, width int) []string {
	lines := []string{""}
	for i := 0; i < len(pairs); i += 2 {
		hint := d.style.Paint(term.Bold, pairs[i]) + " " + pairs[i+1]
		if last := &lines[len(lines)-1]; ansi.StringWidth(*last+hint) <= width {
			*last += hint + "  "
		} else {
			lines = append(lines, hint+"  ")
		}
	}
	for i := range lines {
		lines[i] = strings.TrimRight(lines[i], " ")
	}
	return lines
}

// cursor marks the chosen line of a list.
func (d *dashboard) cursor(chosen bool, line string) string {
	if chosen {
		return d.style.Paint(term.Cyan, "❯ ") + line
	}
	return "  " + line
}

// moved returns a list's place after a key.
func moved(at, length int, key string) int {
	switch key {
	case "up", "k":
		at--
	case "down", "j":
		at++
	}
	return max(min(at, length-1), 0)
}

// around returns the lines that fit, with the one at a place among them.
func around(lines []string, at, room int) []string {
	room = max(room, 1)
	first := max(min(at-room/2, len(lines)-room), 0)
	return lines[first:min(first+room, len(lines))]
}

// act runs a command that makes a job. If it is refused, refused gets the cause. Once the
// job has begun, home shows it, and then the command's result. A page opened meanwhile stays open.
func (d *dashboard) act(words []string, refused func(error)) {
	var result strings.Builder
	begun, from := false, d.top()
	call := d.session.NewCall(d.call.Ctx, d.call.Redirected(&result, io.Discard))
	call.OnJob = func(job jobs.Job) {
		begun = true
		d.post(func() {
			d.home.notice = []string{d.style.Paint(term.Cyan, "$ "+cmdline.Typed(words))}
			if d.top() == from && len(d.over) > 0 {
				d.over = nil
				d.home.choose(job.Env)
			}
		})
	}
	d.background(func() {
		err := d.session.Run(call, cmdline.Join(words))
		d.post(func() {
			if !begun && err != nil && d.top() == from {
				refused(err)
			} else {
				d.home.tell(words, result.String(), err)
			}
		})
	})
}

// errorLines spells an error for a page.
func (d *dashboard) errorLines(err error, width int) (lines []string) {
	if err == nil || errors.Is(err, context.Canceled) {
		return nil
	}
	for _, line := range term.Wrap(term.PlainLines(fmt.Sprint("error: ", err)), width) {
		lines = append(lines, d.style.Paint(term.Red, line))
	}
	return lines
}
