package sshapp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"

	"dodo/provision"
	"dodo/store/util/guard"
)

// dashboard is what `ssh dodo` shows on a terminal. It reads through the actor, and
// every change that it makes is a command, which it shows and runs as if it were typed.
type dashboard struct {
	*session
	program       *tea.Program
	style         treeStyle
	width, height int
	home          *homePage
	// over are the pages that are open above home.
	over []page
}

// page is one screen. Its methods run on the program's goroutine.
type page interface {
	view(width, height int) screen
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

func (s *session) showDashboard() error {
	d := &dashboard{session: s, style: treeStyle{colour: s.getenv("NO_COLOR") == ""}}
	d.home = &homePage{dashboard: d, stopWatch: func() {}}
	window := s.terminal.window.Load()
	d.program = tea.NewProgram(d, tea.WithContext(s.ctx), tea.WithInput(s.raw), tea.WithOutput(s.out), tea.WithoutSignalHandler(),
		tea.WithEnvironment([]string{"TERM=" + s.terminal.name}), tea.WithColorProfile(colorprofile.ANSI), tea.WithFPS(30),
		tea.WithWindowSize(windowSize(window.Width, window.Height)))
	d.background(func() {
		for {
			select {
			case <-s.terminal.resized:
				window := s.terminal.window.Load()
				width, height := windowSize(window.Width, window.Height)
				d.program.Send(tea.WindowSizeMsg{Width: width, Height: height})
			case <-s.ctx.Done():
				return
			}
		}
	})
	d.background(func() {
		s.cancel(s.actor.WatchEnvs(s.ctx, func(list []provision.Env) { d.post(func() { d.home.setEnvs(list) }) }))
	})
	_, err := d.program.Run()
	if s.ctx.Err() != nil {
		return outcomeError{context.Cause(s.ctx)}
	}
	return err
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
	probe := d.top().view(inner, height)
	foot := []string{d.style.paint(dim, strings.Repeat("─", inner))}
	if len(probe.command) > 0 {
		lines := strings.Split(ansi.Hardwrap("$ "+typedLine(probe.command), inner, true), "\n")
		for _, line := range lines[:min(len(lines), height/6)] {
			foot = append(foot, d.style.paint(cyan, line))
		}
	}
	foot = append(foot, d.keyLines(probe.keys, inner)...)
	room := max(height-2-len(foot), 1)
	shown := d.top().view(inner, room)
	lines := append([]string{d.style.paint(bold, "dodo") + "  " + shown.title, ""}, shown.body[:min(len(shown.body), room)]...)
	lines = append(append(lines, make([]string, 2+room-len(lines))...), foot...)
	for i, line := range lines {
		lines[i] = " " + ansi.Truncate(line, inner, "…")
	}
	return tea.View{Content: strings.Join(lines[:min(len(lines), height)], "\n"), AltScreen: true}
}

func (d *dashboard) keyLines(pairs []string, width int) []string {
	lines := []string{""}
	for i := 0; i < len(pairs); i += 2 {
		hint := d.style.paint(bold, pairs[i]) + " " + pairs[i+1]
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
		return d.style.paint(cyan, "❯ ") + line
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
	run := d.command(d.ctx, &result)
	run.following = func(job provision.Job) {
		begun = true
		d.post(func() {
			if d.home.notice = []string{d.style.paint(cyan, "$ "+typedLine(words))}; d.top() == from && len(d.over) > 0 {
				d.over = nil
				d.home.choose(job.Env)
			}
		})
	}
	d.background(func() {
		err := run.execute(sentLine(words))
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
	for _, line := range wrap(plainLines(fmt.Sprint("error: ", err)), width) {
		lines = append(lines, d.style.paint(red, line))
	}
	return lines
}
