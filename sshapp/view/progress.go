package view

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"dodo/provision/jobs"
	"dodo/provision/task"
	"dodo/sshapp/term"
	"dodo/store/util/text"
)

// Without a terminal a job is shown as lines, which often end up in a CI log.

const (
	// A job that takes long says what it is at, first after firstReminder and then less often.
	firstReminder = 10 * time.Second
	maxReminder   = time.Minute
	// remindedSteps is as many as one reminder names.
	remindedSteps = 3
)

// Progress prints a job's start and end, and between them the steps that pass its filter.
type Progress struct {
	w      io.Writer
	prefix string
	filter StepFilter

	mu  sync.Mutex
	job jobs.Job
	// advised means that it has said how to end the job.
	advised bool
}

// NewProgress returns a Progress that writes to w, and starts each line about a step with prefix.
func NewProgress(w io.Writer, prefix string, filter StepFilter) *Progress {
	return &Progress{w: w, prefix: prefix, filter: filter}
}

// Show prints what is new in job.
func (p *Progress) Show(job jobs.Job) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var lines []string
	if p.job.ID == "" {
		lines = append(lines, fmt.Sprintf("job %s: %s", job.ID, job.Title))
	}
	if (job.State == task.Queued || job.State == task.Waiting) && job.Note != "" && job.Note != p.job.Note {
		lines = append(lines, fmt.Sprintf("%s%-8s %s", p.prefix, job.State, job.Note))
	}
	p.job = job
	for _, line := range job.Output {
		lines = append(lines, p.prefix+line)
	}
	for _, s := range stepsOf(job) {
		if p.filter(s) {
			lines = append(lines, p.prefix+s.String())
		}
	}
	if job.State == task.Waiting {
		lines = p.withAdvice(lines)
	}
	if job.State.Ended() {
		lines = append(lines, fmt.Sprintf("job %s: %s%s", job.ID, job.State, took(job.Task, " after %s")))
	}
	if len(lines) > 0 {
		term.WriteLine(p.w, "%s", strings.Join(lines, "\n"))
	}
}

// remind says what a job that has not ended is at.
func (p *Progress) remind(elapsed time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.job.ID == "" || p.job.State.Ended() {
		return
	}
	busy := slices.DeleteFunc(stepsOf(p.job), func(s step) bool {
		return s.isGroup() || s.State != task.Running && s.State != task.Waiting
	})
	var at []string
	for _, s := range busy[:min(len(busy), remindedSteps)] {
		at = append(at, strings.TrimSuffix(s.Title+": "+text.FirstLine(s.Note), ": "))
	}
	if more := len(busy) - remindedSteps; more > 0 {
		at = append(at, fmt.Sprintf("and %d more", more))
	}
	line := fmt.Sprintf("job %s: still %s after %s: %s", p.job.ID, p.job.State, elapsed, strings.Join(at, "; "))
	term.WriteLine(p.w, "%s", strings.Join(p.withAdvice([]string{strings.TrimSuffix(line, ": ")}), "\n"))
}

func (p *Progress) withAdvice(lines []string) []string {
	if p.advised {
		return lines
	}
	p.advised = true
	return append(lines, p.prefix+howToEnd(p.job))
}

func howToEnd(job jobs.Job) string {
	return fmt.Sprintf("Ctrl-C only stops watching. End it with: ssh dodo job cancel %s", job.ID)
}

// KeepReminding says now and then what the job is at, until stop is called.
func (p *Progress) KeepReminding() (stop func()) {
	quit := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		var elapsed time.Duration
		for {
			pause := min(firstReminder+elapsed, maxReminder)
			select {
			case <-time.After(pause):
				elapsed += pause
				p.remind(elapsed)
			case <-quit:
				return
			}
		}
	})
	return func() {
		close(quit)
		running.Wait()
	}
}
