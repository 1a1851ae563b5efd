package sshapp

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"dodo/provision"
	"dodo/provision/task"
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

// step is a task of a job, whose Title names the groups above it too.
type step struct {
	provision.Task
	// place is where it stands in the tree, as titles need not differ.
	place string
	depth int
}

// stepsOf lists all that is below a job, parents first.
func stepsOf(job provision.Job) []step {
	var steps []step
	var add func(parent step, group string)
	add = func(parent step, group string) {
		for i, t := range parent.Tasks {
			t.Title = group + t.Title
			child := step{Task: t, place: fmt.Sprint(parent.place, ".", i), depth: parent.depth + 1}
			steps = append(steps, child)
			add(child, t.Title+" > ")
		}
	}
	add(step{Task: job.Task}, "")
	return steps
}

func (s step) isGroup() bool { return len(s.Tasks) > 0 }

func (s step) String() string {
	line := fmt.Sprintf("%-8s %s", s.State, s.Title)
	if s.Note != "" {
		line += ": " + s.Note
	}
	return line + took(s.Task, " (%s)")
}

// A stepFilter sees each step at each change of its job, and says whether to print it.
type stepFilter func(step) bool

// everyChange passes a step whenever it has changed.
func everyChange() stepFilter {
	last := map[string]string{}
	return func(s step) bool {
		line := s.String()
		changed := last[s.place] != line
		last[s.place] = line
		return changed && (s.Note != "" || s.State != task.Queued && !s.isGroup())
	}
}

// whatMatters passes failures, waits, and the remarks that steps leave. One
// cause that holds up many steps passes once.
func whatMatters() stepFilter {
	failures, notes := seen{}, seen{}
	return func(s step) bool {
		if s.State == task.Failed {
			return !s.isGroup() && failures.first(s.place)
		}
		return s.State != task.Running && s.Note != "" && notes.first(s.Note)
	}
}

// eachApp adds to whatMatters the end of each of a job's main parts. In a push, those are the apps.
func eachApp() stepFilter {
	matters, done := whatMatters(), seen{}
	return func(s step) bool {
		if s.depth == 1 && s.State == task.Done {
			return done.first(s.place)
		}
		return matters(s)
	}
}

type seen map[string]bool

func (s seen) first(key string) bool {
	isFirst := !s[key]
	s[key] = true
	return isFirst
}

// plainProgress prints a job's start and end, and between them the steps that pass its filter.
type plainProgress struct {
	w io.Writer
	// prefix starts each line about a step.
	prefix string
	filter stepFilter

	mu  sync.Mutex
	job provision.Job
	// advised means that it has said how to end the job.
	advised bool
}

func newPlainProgress(w io.Writer) *plainProgress { return &plainProgress{w: w, filter: everyChange()} }

func (p *plainProgress) show(job provision.Job) {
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
		writeLine(p.w, "%s", strings.Join(lines, "\n"))
	}
}

// remind says what a job that has not ended is at.
func (p *plainProgress) remind(elapsed time.Duration) {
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
	writeLine(p.w, "%s", strings.Join(p.withAdvice([]string{strings.TrimSuffix(line, ": ")}), "\n"))
}

func (p *plainProgress) withAdvice(lines []string) []string {
	if p.advised {
		return lines
	}
	p.advised = true
	return append(lines, p.prefix+howToEnd(p.job))
}

func howToEnd(job provision.Job) string {
	return fmt.Sprintf("Ctrl-C only stops watching. End it with: ssh dodo job cancel %s", job.ID)
}

// keepReminding calls remind until the function that it returns is called.
func (p *plainProgress) keepReminding() (stop func()) {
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

// followInLines follows a job to its end, with no terminal.
func (s *session) followInLines(id string, w io.Writer, filter stepFilter) (provision.Job, error) {
	progress := &plainProgress{w: w, filter: filter}
	stop := progress.keepReminding()
	defer stop()
	return s.actor.FollowJob(s.ctx, id, progress.show)
}
