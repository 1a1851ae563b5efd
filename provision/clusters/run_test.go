package clusters

import (
	"context"
	"strings"
	"testing"

	"dodo/provision/task"
	"dodo/store"
	"dodo/store/storetest"
	"dodo/store/util/expect"
)

func TestAStepWaitsForItsClusterUnlessThereIsNone(t *testing.T) {
	t.Parallel()
	r := newRegistry(t, ready("down", nil), store.Cluster{Name: "new"})
	const step task.Kind[string] = "test.ping"
	engine := task.New(r.Store, task.Options{})
	step.Handle(engine, func(ctx context.Context, run *task.Run, cluster string) error {
		return r.RunStep(ctx, run, cluster, func(ctx context.Context, c *Cluster) error {
			if c.Name == "new" {
				t.Error("it ran before the bootstrap")
			}
			return c.Kube.Ping(ctx)
		})
	})
	expect.Must(t, engine.Start())
	defer engine.Stop(context.Background())
	for cluster, want := range map[string]struct {
		state task.State
		note  string
	}{
		"":     {task.Done, "pending, as there is no cluster yet"},
		"down": {task.Waiting, "this goes on when it is back"},
		"new":  {task.Waiting, "this goes on when it is back"},
	} {
		var job task.Job
		storetest.Update(t, r.Store, func(tx *store.Tx) {
			job = engine.Submit(tx, task.Job{Task: *step.Step("Ping", cluster)})
		})
		job, err := engine.Follow(t.Context(), job.ID, func(job task.Job) bool { return job.State != task.Waiting })
		if err != nil || job.State != want.state || !strings.Contains(job.Note, want.note) {
			t.Errorf("in %q, the job is %+v, %v", cluster, job, err)
		}
	}
	if r.Get("down").IsUsable() {
		t.Error("a cluster that is down counts as usable")
	}
}
