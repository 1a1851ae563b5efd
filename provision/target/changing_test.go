package target

import (
	"context"
	"testing"

	"dodo/provision/task"
	"dodo/store"
)

func TestARepairDoesNotPassForAFailedChange(t *testing.T) {
	st, err := store.Open(t.TempDir(), "")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = st.Close() })
	const endless task.Kind[struct{}] = "endless"
	engine := task.New(st, task.Options{})
	endless.Handle(engine, func(ctx context.Context, _ *task.Run, _ struct{}) error {
		<-ctx.Done()
		return ctx.Err()
	})
	if err := engine.Start(); err != nil {
		t.Fatal(err)
	}
	defer engine.Stop(t.Context())

	at := OfEnv(store.Env{Name: "home", ID: "abc"})
	var holder task.Job
	err = st.Update(func(tx *store.Tx) error {
		step := endless.Step("Hold the app", struct{}{}).Claiming(task.Claim{Key: at.Ref().AppClaim("web")})
		holder = engine.Submit(tx, task.Job{Scope: at.Scope(), Task: *step})
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}

	for name, c := range map[string]struct {
		record store.App
		want   bool
	}{
		"its change runs":               {store.App{Name: "web", Job: holder.ID}, true},
		"its change failed":             {store.App{Name: "web", Job: "77", Error: "canceled"}, false},
		"its change is tried again":     {store.App{Name: "web", Job: holder.ID, Error: "canceled"}, true},
		"an earlier one is tried again": {store.App{Name: "web", Job: "77", ChangeJob: holder.ID, Error: "x"}, true},
		"no job has the app":            {store.App{Name: "other", Job: holder.ID}, false},
	} {
		if got := IsChanging(engine, at, c.record); got != c.want {
			t.Errorf("when %s, IsChanging is %v", name, got)
		}
	}
}
