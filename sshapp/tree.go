package sshapp

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"github.com/charmbracelet/x/ansi"

	"dodo/provision"
	"dodo/provision/task"
	"dodo/store/util/text"
)

const frameTime = 80 * time.Millisecond

var (
	spinner = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	marks   = map[task.State]string{task.Queued: "·", task.Running: "▸", task.Waiting: "…", task.Done: "✓", task.Failed: "✗", task.Canceled: "-"}
	// These are the terminal's own colours, which suit its background.
	colours = map[task.State]string{task.Queued: dim, task.Running: cyan, task.Waiting: yellow, task.Done: green, task.Failed: red, task.Canceled: yellow}
)

const bold, dim, red, green, yellow, cyan = "1", "2", "31", "32", "33", "36"

// treeStyle draws a job as a tree.
type treeStyle struct {
	colour bool
	// spin replaces the mark of a running task.
	spin string
	// foldDone hides what is below tasks that are done.
	foldDone bool
}

func (st treeStyle) paint(code, s string) string {
	if !st.colour || s == "" {
		return s
	}
	return "\x1b[" + code + "m" + s + "\x1b[0m"
}

func (st treeStyle) lines(job provision.Job) []string {
	job.Title += " (job " + job.ID + ")"
	return st.add(nil, job.Task, "")
}

func (st treeStyle) add(lines []string, t provision.Task, indent string) []string {
	mark, elapsed := marks[t.State], took(t, "%s")
	if t.State == task.Running {
		mark = cmp.Or(st.spin, mark)
	}
	if !t.State.Ended() && !t.Started.IsZero() {
		elapsed = span(time.Since(t.Started))
	}
	lines = append(lines, strings.TrimRight(fmt.Sprintf("%s%s %s  %s", indent, st.paint(colours[t.State], mark), text.Line(t.Title), st.paint(dim, elapsed)), " "))
	for line := range strings.Lines(t.Note) {
		lines = append(lines, indent+"    "+st.paint(dim, text.Line(strings.TrimSpace(line))))
	}
	for _, child := range t.Tasks {
		if !st.foldDone || child.State != task.Done {
			lines = st.add(lines, child, indent+"  ")
		}
	}
	return lines
}

// liveTree redraws a job in place on a terminal.
type liveTree struct {
	s             *session
	job           atomic.Pointer[provision.Job]
	quit, stopped chan struct{}
	since         time.Time
	// drawn are the widths of the lines on the screen.
	drawn []int
}

func (s *session) startLiveTree() *liveTree {
	t := &liveTree{s: s, since: time.Now(), quit: make(chan struct{}), stopped: make(chan struct{})}
	go func() {
		defer close(t.stopped)
		ticker := time.NewTicker(frameTime)
		defer ticker.Stop()
		for frame := 0; ; frame++ {
			select {
			case <-ticker.C:
				t.draw(string(spinner[frame%len(spinner)]))
			case <-t.quit:
				t.draw("")
				return
			}
		}
	}()
	return t
}

func (t *liveTree) show(job provision.Job) { t.job.Store(&job) }

func (t *liveTree) finish() {
	close(t.quit)
	<-t.stopped
}

// draw replaces the last frame. The final one has no spinner, and is never cut.
func (t *liveTree) draw(spin string) {
	job, window := t.job.Load(), t.s.terminal.window.Load()
	if job == nil {
		return
	}
	width, height := cmp.Or(window.Width, 80), max(cmp.Or(window.Height, 24), 3)
	style := treeStyle{colour: t.s.getenv("NO_COLOR") == "", spin: spin}
	var foot []string
	if spin != "" && (job.State == task.Waiting || time.Since(t.since) > firstReminder) {
		foot = wrap([]string{style.paint(dim, howToEnd(*job))}, width-1)
	}
	lines := append(wrap(style.lines(*job), width-1), foot...)
	// The cursor cannot go back up past the top of the screen.
	if spin != "" && len(lines) >= height {
		style.foldDone = true
		lines = append(wrap(style.lines(*job), width-1), foot...)
		lines = lines[:min(len(lines), height-1)]
	}
	var frame strings.Builder
	// A window that has narrowed has wrapped the last frame's lines.
	rows := 0
	for _, w := range t.drawn {
		rows += 1 + max(w-1, 0)/width
	}
	if t.drawn = nil; rows > 0 {
		frame.WriteString(ansi.CursorUp(rows))
	}
	for _, line := range lines {
		frame.WriteString(line + ansi.EraseLineRight + "\n")
		t.drawn = append(t.drawn, ansi.StringWidth(line))
	}
	_, _ = io.WriteString(t.s.errOut, frame.String()+ansi.EraseScreenBelow)
}

// wrap breaks long lines, keeping their indent.
func wrap(lines []string, width int) (wrapped []string) {
	for _, line := range lines {
		body := strings.TrimLeft(line, " ")
		indent := line[:len(line)-len(body)]
		if len(indent) > width/2 {
			indent = ""
		}
		for part := range strings.SplitSeq(ansi.Wrap(body, max(width-len(indent), 1), ""), "\n") {
			wrapped = append(wrapped, indent+part)
		}
	}
	return wrapped
}
