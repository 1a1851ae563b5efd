package task

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"dodo/store"
)

const named Kind[string] = "named"

type behaviour func(ctx context.Context, run *Run, call int) error

// rig is an engine whose steps do what the test tells them by name.
type rig struct {
	*Engine
	t     *testing.T
	mu    sync.Mutex
	calls []string
	does  map[string]behaviour
}

func newRig(t *testing.T, workers int, does map[string]behaviour) *rig {
	s, err := store.Open(t.TempDir(), "")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return startRig(t, s, workers, does)
}

func startRig(t *testing.T, s *store.Store, workers int, does map[string]behaviour) *rig {
	r := &rig{Engine: New(s, Options{Workers: workers, Backoff: time.Microsecond}), t: t, does: does}
	named.Handle(r.Engine, func(ctx context.Context, run *Run, name string) error {
		r.mu.Lock()
		call := len(slices.DeleteFunc(slices.Clone(r.calls), func(c string) bool { return c != name }))
		r.calls = append(r.calls, name)
		r.mu.Unlock()
		if do := r.does[name]; do != nil {
			return do(ctx, run, call)
		}
		return nil
	})
	if err := r.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Stop(context.Background()) })
	return r
}

func step(name string) *Task { return named.Step(name, name) }

func (r *rig) update(fn func(*store.Tx) error) {
	r.t.Helper()
	if err := r.store.Update(fn); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) submitJob(job Job) (id string) {
	r.update(func(tx *store.Tx) error {
		id = r.Submit(tx, job).ID
		return nil
	})
	return id
}

func (r *rig) submit(tasks ...*Task) string {
	return r.submitJob(Job{Task: *Sequence("job", tasks...), Scope: "s"})
}

func (r *rig) until(id string, reached func(Job) bool) Job {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), 20*time.Second)
	defer cancel()
	job, err := r.Follow(ctx, id, func(j Job) bool { return !reached(j) })
	if err != nil || !reached(job) {
		r.t.Fatalf("job %s is %s (%s): %v", id, job.State, job.Error, err)
	}
	return job
}

func (r *rig) await(id string, state State) Job {
	r.t.Helper()
	return r.until(id, func(j Job) bool { return j.State == state })
}

func (r *rig) called(want string) {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if got := strings.Join(r.calls, " "); got != want {
		r.t.Errorf("steps ran as %q, want %q", got, want)
	}
}

// first returns err for a step's first n calls, and then succeeds.
func first(n int, err error) behaviour {
	return func(_ context.Context, _ *Run, call int) error {
		if call < n {
			return err
		}
		return nil
	}
}

func blockedBy(gate chan struct{}) behaviour {
	return func(ctx context.Context, _ *Run, _ int) error {
		select {
		case <-gate:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func stuck(ctx context.Context, run *Run, _ int) error {
	run.Await("the pod cannot start", true)
	<-ctx.Done()
	return ctx.Err()
}

func TestWaysToEnd(t *testing.T) {
	awake := make(chan struct{})
	close(awake)
	boom := errors.New("boom")
	for name, c := range map[string]struct {
		b          behaviour
		state      State
		calls, err string
	}{
		"done":    {nil, Done, "a b c", ""},
		"fails":   {first(1, boom), Failed, "a b", "boom"},
		"retries": {first(2, Retry(boom)), Done, "a b b b c", ""},
		"gives up": {
			first(99, Retry(boom)), Failed, "a" + strings.Repeat(" b", maxAttempts), "gave up after 8 attempts: boom",
		},
		"waits freely": {first(20, Wait("later", awake)), Done, "a" + strings.Repeat(" b", 21) + " c", ""},
		"panics":       {func(context.Context, *Run, int) error { panic("oh") }, Failed, "a b", "internal error"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 0, map[string]behaviour{"b": c.b})
			job := r.await(r.submit(step("a"), Sequence("group", step("b")), step("c")), c.state)
			r.called(c.calls)
			if !strings.HasPrefix(job.Error, c.err) {
				t.Errorf("error %q, want %q", job.Error, c.err)
			}
		})
	}
}

func TestTogetherRunsSideBySideAndOutlivesAFailure(t *testing.T) {
	gate := make(chan struct{})
	r := newRig(t, 0, map[string]behaviour{"slow": blockedBy(gate), "bad": first(1, errors.New("boom"))})
	id := r.submit(Together("both", step("slow"), step("bad")))
	r.until(id, func(j Job) bool { return j.Tasks[0].Tasks[1].State == Failed })
	close(gate)
	if job := r.await(id, Failed); job.Tasks[0].Tasks[0].State != Done {
		t.Errorf("the sibling is %s", job.Tasks[0].Tasks[0].State)
	}
}

func TestRetryStartsAtTheFailedTask(t *testing.T) {
	r := newRig(t, 0, map[string]behaviour{"b": first(1, errors.New("boom"))})
	id := r.submit(step("a"), step("b"), step("c"))
	r.await(id, Failed)
	retry := func(tx *store.Tx) error {
		_, err := r.Retry(tx, id, 0)
		return err
	}
	r.update(retry)
	r.await(id, Done)
	r.called("a b b c")
	if err := r.store.Update(retry); !errors.Is(err, ErrNotRetryable) {
		t.Errorf("retrying a done job: %v", err)
	}
}

func TestWaitingHoldsNoWorkerAndCanBeCanceled(t *testing.T) {
	r := newRig(t, 1, map[string]behaviour{"stuck": stuck, "waits": first(1, Wait("never", nil))})
	ids := []string{r.submit(step("stuck")), r.submit(step("waits"))}
	r.await(r.submit(step("other")), Done)
	for _, id := range ids {
		r.await(id, Waiting)
		if err := r.Cancel(id, "ana"); err != nil {
			t.Fatal(err)
		}
		if job := r.await(id, Canceled); job.Error != "canceled by ana" {
			t.Errorf("error %q", job.Error)
		}
	}
}

func TestTimeoutNamesWhatWasAwaited(t *testing.T) {
	r := newRig(t, 0, map[string]behaviour{"stuck": stuck})
	id := r.submitJob(Job{Task: *Sequence("job", step("stuck")), Timeout: 500 * time.Millisecond})
	if job := r.await(id, Failed); job.Error != "timed out after 500ms: the pod cannot start" {
		t.Errorf("error %q", job.Error)
	}
}

func TestRestartResumesInOrder(t *testing.T) {
	r := newRig(t, 0, map[string]behaviour{"b": stuck})
	one := r.submit(Sequence("", step("a"), step("b")).Claiming(Claim{Key: "k"}))
	two := r.submit(step("c").Claiming(Claim{Key: "k"}))
	r.await(one, Waiting)
	r.Stop(t.Context())

	r = startRig(t, r.store, 0, nil)
	r.await(two, Done)
	r.await(one, Done)
	r.called("b c")
	lines, err := r.Logs(one)
	if err != nil || !slices.ContainsFunc(lines, func(l LogLine) bool { return l.Text == "resumed after a restart" }) {
		t.Errorf("log %v, %v", lines, err)
	}
}

func TestClaimsOrderOnlyWhatConflicts(t *testing.T) {
	gate := make(chan struct{})
	r := newRig(t, 0, map[string]behaviour{"first": blockedBy(gate)})
	shared := Claim{Key: "env", Shared: true}
	r.await(r.submit(step("first").Claiming(shared)), Running)
	r.await(r.submit(step("beside").Claiming(shared)), Done)
	alone := r.submit(step("alone").Claiming(Claim{Key: "env", Supersede: true}))
	last := r.submit(step("last").Claiming(shared))
	r.until(alone, func(j Job) bool { return j.State == Queued && j.Tasks[0].Note == "behind job 1" })
	close(gate)
	r.await(last, Done)
	r.await("1", Done) // it made progress, so it was not superseded
	r.called("first beside alone last")
	if r.Claimed("env") {
		t.Error("a claim is left")
	}
}

func TestNewerJobSupersedesOnlyTheStuckPart(t *testing.T) {
	gate := make(chan struct{})
	r := newRig(t, 0, map[string]behaviour{"x1": stuck, "y": blockedBy(gate)})
	old := r.submit(Together("", step("x1").Claiming(Claim{Key: "x"}), step("y").Claiming(Claim{Key: "y"})))
	r.await(r.submit(step("x2").Claiming(Claim{Key: "x", Supersede: true})), Done)
	close(gate)
	job := r.await(old, Canceled)
	if y := job.Tasks[0].Tasks[1]; job.Error != "superseded by job 2" || y.State != Done {
		t.Errorf("error %q, y is %s", job.Error, y.State)
	}
}

func TestJobsBehindASupersededOneEndWithIt(t *testing.T) {
	r := newRig(t, 0, map[string]behaviour{"purge": stuck})
	inEnv := func(name string) string {
		root := Sequence("job", step(name).Claiming(Claim{Key: "app", Supersede: true, Firm: true}))
		return r.submitJob(Job{Task: *root.Claiming(Claim{Key: "env", Shared: true}), Scope: "s"})
	}
	r.await(inEnv("purge"), Waiting)
	behind := inEnv("install")
	r.await(r.submit(step("delete").Claiming(Claim{Key: "env", Supersede: true})), Done)
	if job := r.await(behind, Canceled); job.Error != "superseded by job 3" {
		t.Errorf("error %q", job.Error)
	}
	r.called("purge delete")
}

func TestScopesTakeTurns(t *testing.T) {
	w := newWorkers(1)
	release, _ := w.acquire(t.Context(), "busy")
	var order []string
	var wg sync.WaitGroup
	for i, scope := range []string{"busy", "busy", "busy", "quiet"} {
		wg.Go(func() {
			release, _ := w.acquire(t.Context(), scope)
			order = append(order, scope)
			release()
		})
		for queued := 0; queued <= i; {
			w.mu.Lock()
			queued = len(w.waiting["busy"]) + len(w.waiting["quiet"])
			w.mu.Unlock()
		}
	}
	release()
	wg.Wait()
	if got := strings.Join(order, " "); got != "busy quiet busy busy" {
		t.Errorf("order %q", got)
	}
}

func TestSlowFollowerHoldsUpNothing(t *testing.T) {
	r := newRig(t, 0, nil)
	deaf := r.FollowScope("s")
	defer deaf.Close()
	var tasks []*Task
	for i := range 200 {
		tasks = append(tasks, step(fmt.Sprint(i)))
	}
	id := r.submit(Together("", tasks...))
	r.await(id, Done)
	if got := deaf.Changed(); !slices.Equal(got, []string{id}) {
		t.Errorf("changed %v", got)
	}
}

func TestPruneKeepsUnfinishedAndRecentJobs(t *testing.T) {
	r := newRig(t, 0, map[string]behaviour{"stuck": stuck})
	old, waiting := r.submit(step("a")), r.submit(step("stuck"))
	r.await(old, Done)
	cutoff := time.Now()
	recent := r.submit(step("b"))
	r.await(recent, Done)
	if err := r.Prune(cutoff); err != nil {
		t.Fatal(err)
	}
	list, err := r.List("s", 10)
	if err != nil || len(list) != 2 || list[0].ID != recent || list[1].ID != waiting {
		t.Errorf("left: %v, %v", list, err)
	}
	if lines, _ := r.Logs(old); len(lines) > 0 {
		t.Errorf("the pruned job's log is left: %v", lines)
	}
}
