package doctor

import (
	"context"
	"fmt"
	"time"

	"dodo/provision/appstatus"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/text"
)

func (e *exam) checkApps(ctx context.Context) string {
	total := 0
	for _, at := range e.targets() {
		if env, ok := at.(target.Env); ok {
			e.checkEnv(env.Record)
			e.checkConfinement(env)
		}
		// checkClusters has said why its apps cannot be seen.
		if c := e.Clusters.Get(at.Cluster()); c != nil && c.Kube.Unreachable() != nil {
			continue
		}
		list, _ := e.Apps.DescribeAll(ctx, at) // Examine reports a failing store
		for _, app := range list {
			e.checkApp(at, app)
		}
		total += len(list)
	}
	return "none of " + text.Count(total, "app") + " is failing"
}

func (e *exam) checkApp(at target.Target, app appstatus.App) {
	fix := at.Command("status") + " " + app.Name
	if app.SleepProblem != "" {
		e.note(Warning, fix, "%s in %s cannot sleep: %s", app.Name, at.Repository(), app.SleepProblem)
	}
	if app.State == appstatus.Failing {
		e.note(Problem, fix, "%s in %s is %s: %s",
			app.Name, at.Repository(), app.State, text.Shorten(text.FirstLine(app.Problem), 300))
	} else if app.Change != nil && app.Change.State == appstatus.ChangeFailed {
		e.note(Warning, fix, "%s in %s has a change that failed: %s",
			app.Name, at.Repository(), text.Shorten(app.Change.Summary, 300))
	}
}

// checkEnv finds an environment that is stuck, and that no job is working on.
func (e *exam) checkEnv(env store.Env) {
	switch {
	case env.State == store.EnvFailed:
		e.note(Problem, "ssh dodo job retry "+env.Job, "%s was not fully created", env.Name)
	case env.State == store.EnvDeleting && len(e.Engine.Unfinished(env.ID)) == 0:
		again := fmt.Sprintf("ssh dodo env delete %s --confirm %[1]s", env.Name)
		e.note(Problem, again, "%s was not fully deleted", env.Name)
	}
}

func (e *exam) checkJobs(context.Context) string {
	unfinished := e.Engine.Unfinished("")
	for _, job := range unfinished {
		if age := time.Since(job.Queued); age > time.Hour {
			e.note(Warning, "ssh dodo job status "+job.ID,
				"job %s (%s) has not ended in %s", job.ID, job.Title, age.Round(time.Minute))
		}
	}
	return fmt.Sprintf("%d under way, and none for over an hour", len(unfinished))
}
