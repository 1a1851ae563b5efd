package view

import (
	"io"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"

	"dodo/provision/jobs"
	"dodo/provision/task"
	"dodo/sshapp/term"
	"dodo/store/util/text"
)

// LiveTree redraws a job in place on a terminal.
type LiveTree struct {
	console       *term.Console
	quit, stopped chan struct{}
	since         time.Time
	// drawn are the widths of the lines on the screen.
	drawn []int

	mu  sync.Mutex
	job *jobs.Job
	// output is what the job has printed since the last frame. It goes above the tree, and stays.
	output []string
}

// StartLiveTree draws on a console that CanDraw, until Finish.
func StartLiveTree(console *term.Console) *LiveTree {
	t := &LiveTree{console: console, since: time.Now(), quit: make(chan struct{}), stopped: make(chan struct{})}
	go func() {
		defer close(t.stopped)
		ticker := time.NewTicker(FrameTime)
		defer ticker.Stop()
		for frame := 0; ; frame++ {
			select {
			case <-ticker.C:
				t.draw(Spinner(frame))
			case <-t.quit:
				t.draw("")
				return
			}
		}
	}()
	return t
}

// Show sets the job as the next frame has it.
func (t *LiveTree) Show(job jobs.Job) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.job, t.output = &job, append(t.output, job.Output...)
}

// takeNews returns the job, and the output that no frame has had.
func (t *LiveTree) takeNews() (job *jobs.Job, output []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	output, t.output = t.output, nil
	return t.job, output
}

// Finish draws the last frame.
func (t *LiveTree) Finish() {
	close(t.quit)
	<-t.stopped
}

// draw replaces the last frame. The final one has no spinner, and is never cut.
func (t *LiveTree) draw(spin string) {
	job, output := t.takeNews()
	if job == nil {
		return
	}
	width, height := t.console.Terminal.Size()
	height = max(height, 3)
	tree := Tree{Style: t.console.Style(), Spin: spin}
	var foot []string
	if spin != "" && (job.State == task.Waiting || time.Since(t.since) > firstReminder) {
		foot = term.Wrap([]string{tree.Style.Paint(term.Dim, howToEnd(*job))}, width-1)
	}
	lines := append(term.Wrap(tree.Job(*job), width-1), foot...)
	// The cursor cannot go back up past the top of the screen.
	if spin != "" && len(lines) >= height {
		tree.FoldDone = true
		lines = append(term.Wrap(tree.Job(*job), width-1), foot...)
		lines = lines[:min(len(lines), height-1)]
	}
	// A window that has narrowed has wrapped the last frame's lines.
	rows := 0
	for _, w := range t.drawn {
		rows += 1 + max(w-1, 0)/width
	}
	var frame strings.Builder
	if rows > 0 {
		frame.WriteString(ansi.CursorUp(rows))
	}
	if len(output) > 0 {
		frame.WriteString(ansi.EraseScreenBelow + text.Plain(strings.Join(output, "\n")) + "\n")
	}
	t.drawn = nil
	for _, line := range lines {
		frame.WriteString(line + ansi.EraseLineRight + "\n")
		t.drawn = append(t.drawn, ansi.StringWidth(line))
	}
	_, _ = io.WriteString(t.console.Err, frame.String()+ansi.EraseScreenBelow)
}
