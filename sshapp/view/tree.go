// Package view owns how jobs and apps look wherever more than one command, or the dashboard, shows
// them: a job's progress as lines or as a tree, and where an app stands. It only reads what it is given.
package view

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"dodo/provision/jobs"
	"dodo/provision/task"
	"dodo/sshapp/term"
	"dodo/store/util/text"
)

// FrameTime is how long one frame of the spinner shows.
const FrameTime = 80 * time.Millisecond

var spinner = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")

// Spinner returns the mark of a running task in one frame.
func Spinner(frame int) string { return string(spinner[frame%len(spinner)]) }

var taskLooks = map[task.State]struct{ mark, colour string }{
	task.Queued:   {"·", term.Dim},
	task.Running:  {"▸", term.Cyan},
	task.Waiting:  {"…", term.Yellow},
	task.Done:     {"✓", term.Green},
	task.Failed:   {"✗", term.Red},
	task.Canceled: {"-", term.Yellow},
}

// Tree draws a job as a tree. Its zero value draws all of it, with no colours.
type Tree struct {
	Style term.Style
	// Spin replaces the mark of a running task.
	Spin string
	// FoldDone hides what is below tasks that are done.
	FoldDone bool
}

// Job returns the lines of a job, with its id beside its title.
func (tr Tree) Job(job jobs.Job) []string {
	job.Title += " (job " + job.ID + ")"
	return tr.Task(job.Task)
}

// Task returns the lines of a task and of all below it.
func (tr Tree) Task(t jobs.Task) []string { return tr.add(nil, t, "") }

func (tr Tree) add(lines []string, t jobs.Task, indent string) []string {
	look, elapsed := taskLooks[t.State], took(t, "%s")
	if t.State == task.Running {
		look.mark = cmp.Or(tr.Spin, look.mark)
	}
	if !t.State.Ended() && !t.Started.IsZero() {
		elapsed = span(time.Since(t.Started))
	}
	mark := tr.Style.Paint(look.colour, look.mark)
	title := fmt.Sprintf("%s%s %s  %s", indent, mark, text.Line(t.Title), tr.Style.Paint(term.Dim, elapsed))
	lines = append(lines, strings.TrimRight(title, " "))
	for line := range strings.Lines(t.Note) {
		lines = append(lines, indent+"    "+tr.Style.Paint(term.Dim, text.Line(strings.TrimSpace(line))))
	}
	for _, child := range t.Tasks {
		if !tr.FoldDone || child.State != task.Done {
			lines = tr.add(lines, child, indent+"  ")
		}
	}
	return lines
}

// took spells how long a task ran, if it has run and ended.
func took(t jobs.Task, format string) string {
	if t.Started.IsZero() || t.Ended.IsZero() {
		return ""
	}
	return fmt.Sprintf(format, span(t.Ended.Sub(t.Started)))
}

// span spells a duration to the precision that a person cares about.
func span(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%dms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%.1fs", d.Seconds())
	}
	return d.Round(time.Second).String()
}
