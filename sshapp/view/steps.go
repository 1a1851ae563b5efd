package view

import (
	"fmt"

	"dodo/provision/jobs"
	"dodo/provision/task"
)

// step is a task of a job, whose Title names the groups above it too.
type step struct {
	jobs.Task
	// place is where it stands in the tree, as titles need not differ.
	place string
	depth int
}

// stepsOf lists all that is below a job, parents first.
func stepsOf(job jobs.Job) []step {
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

// A StepFilter sees each step at each change of its job, and says whether to print it.
type StepFilter func(step) bool

// EveryChange passes a step whenever it has changed.
func EveryChange() StepFilter {
	last := map[string]string{}
	return func(s step) bool {
		line := s.String()
		changed := last[s.place] != line
		last[s.place] = line
		return changed && (s.Note != "" || s.State != task.Queued && !s.isGroup())
	}
}

// EveryResult is EveryChange without what a step says while it runs.
func EveryResult() StepFilter {
	changed := EveryChange()
	return func(s step) bool { return s.State != task.Running && changed(s) }
}

// WhatMatters passes failures, waits, and the remarks that steps leave. One
// cause that holds up many steps passes once.
func WhatMatters() StepFilter {
	failures, notes := seen{}, seen{}
	return func(s step) bool {
		if s.State == task.Failed {
			return !s.isGroup() && failures.first(s.place)
		}
		return s.State != task.Running && s.Note != "" && notes.first(s.Note)
	}
}

// EachApp adds to WhatMatters the end of each of a job's main parts. In a push, those are the apps.
func EachApp() StepFilter {
	matters, done := WhatMatters(), seen{}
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
