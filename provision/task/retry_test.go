package task

import (
	"errors"
	"strings"
	"testing"

	"dodo/store"
)

func (r *rig) retry(id string) error {
	return r.store.Update(func(tx *store.Tx) error {
		_, err := r.Retry(tx, id, 0)
		return err
	})
}

func TestAnOvertakenJobCannotBeRetried(t *testing.T) {
	for name, c := range map[string]struct {
		later     Claim
		overtaken bool
	}{
		"a change of the same thing": {Claim{Key: "app", Supersede: true}, true},
		"a change of another":        {Claim{Key: "other", Supersede: true}, false},
		"work that replaces nothing": {Claim{Key: "app"}, false},
		"an amendment":               {Claim{Key: "app", Supersede: true, Amends: true}, false},
	} {
		r := newRig(t, 0, map[string]behaviour{"purge": first(1, errors.New("boom"))})
		id := r.submit(Sequence("remove", step("purge")).Claiming(Claim{Key: "app", Supersede: true, Firm: true}))
		r.await(id, Failed)
		later := r.submit(step("later").Claiming(c.later))
		r.await(later, Done)
		err := r.retry(id)
		refusal, _ := errors.AsType[OvertakenError](err)
		if c.overtaken && refusal.By.ID != later || !c.overtaken && err != nil {
			t.Fatalf("after %s: %v", name, err)
		}
		if c.overtaken {
			r.await(id, Failed)
			r.called("purge later")
		} else {
			r.await(id, Done)
			r.called("purge later purge")
		}
	}
}

func TestARetryLeavesOutWhatIsOvertaken(t *testing.T) {
	r := newRig(t, 1, map[string]behaviour{"a": first(1, errors.New("boom"))})
	change := func(key string) *Task { return step(key).Claiming(Claim{Key: key, Supersede: true}) }
	id := r.submit(change("a"), change("b"))
	r.await(id, Failed)
	r.await(r.submit(change("b")), Done)
	if err := r.retry(id); err != nil {
		t.Fatal(err)
	}
	if job := r.await(id, Canceled); !strings.Contains(job.Error, "job 2 (job) has overtaken it") {
		t.Errorf("error %q", job.Error)
	}
	r.called("a b a")
}
