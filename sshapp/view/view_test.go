package view

import (
	"strings"
	"testing"

	"dodo/provision/appstatus"
	"dodo/provision/jobs"
	"dodo/provision/task"
)

func TestATreeFoldsWhatIsDone(t *testing.T) {
	job := jobs.Job{ID: "7", Task: jobs.Task{Title: "Apply", State: task.Running, Tasks: []jobs.Task{
		{Title: "One", State: task.Done},
		{Title: "Two\x1b", State: task.Waiting, Note: "no room"},
	}}}
	for tree, want := range map[Tree]string{
		{}:                          "▸ Apply (job 7)\n  ✓ One\n  … Two\\x1b\n      no room",
		{Spin: "*", FoldDone: true}: "* Apply (job 7)\n  … Two\\x1b\n      no room",
	} {
		if got := strings.Join(tree.Job(job), "\n"); got != want {
			t.Errorf("got:\n%s", got)
		}
	}
}

func TestAppSummary(t *testing.T) {
	urls := []string{"https://a.test", "https://b.test"}
	for want, app := range map[string]appstatus.App{
		"a is running at https://a.test and https://b.test": {Name: "a", State: appstatus.Running, URLs: urls},
		"a is stopped.":         {Name: "a", State: appstatus.Stopped, URLs: urls},
		"a in edge is running.": {Name: "a", State: appstatus.Running, Cluster: "edge"},
	} {
		if got := AppSummary(app); got != want {
			t.Errorf("want %q, got %q", want, got)
		}
	}
}
