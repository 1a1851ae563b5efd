package view

import (
	"strings"
	"testing"
	"time"

	"dodo/provision/jobs"
	"dodo/provision/task"
)

func TestProgressShowsWhatMatters(t *testing.T) {
	var out strings.Builder
	progress := NewProgress(&out, "", WhatMatters())
	steps := []jobs.Task{{Title: "One"}, {Title: "Two"}, {Title: "Three"}}
	show := func(job task.State, note string, states ...task.State) {
		for i, state := range states {
			steps[i].State, steps[i].Note = state, ""
			if state == task.Running || state == task.Waiting {
				steps[i].Note = note
			}
		}
		group := jobs.Task{Title: "Apps", State: job, Tasks: steps}
		root := jobs.Task{Title: "Apply", State: job, Tasks: []jobs.Task{group}}
		progress.Show(jobs.Job{ID: "7", Task: root})
	}
	show(task.Queued, "", task.Queued, task.Queued, task.Queued)
	show(task.Running, "0 of 2 ready", task.Running, task.Queued, task.Queued)
	show(task.Running, "1 of 2 ready", task.Running, task.Queued, task.Queued)
	progress.remind(10 * time.Second)
	show(task.Waiting, "no room", task.Done, task.Waiting, task.Waiting)
	show(task.Running, "", task.Done, task.Running, task.Running)
	show(task.Waiting, "no room", task.Done, task.Waiting, task.Waiting)
	show(task.Running, "", task.Done, task.Failed, task.Running)
	show(task.Failed, "", task.Done, task.Failed, task.Done)
	progress.remind(30 * time.Second)
	const want = `job 7: Apply
job 7: still running after 10s: Apps > One: 1 of 2 ready
Ctrl-C only stops watching. End it with: ssh dodo job cancel 7
waiting  Apps > Two: no room
failed   Apps > Two
job 7: failed
`
	if out.String() != want {
		t.Errorf("got:\n%s", &out)
	}
}
