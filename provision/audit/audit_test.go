package audit

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/storetest"
	"dodo/store/util/expect"
)

func entries(t *testing.T, st *store.Store) (list []store.AuditEntry) {
	t.Helper()
	expect.Must(t, st.View(func(tx *store.Tx) error {
		list = store.Audit.List(tx, "")
		return nil
	}))
	return list
}

func TestAnEntryGetsTheResultOfItsJobOnce(t *testing.T) {
	t.Parallel()
	st := storetest.Open(t)
	storetest.Update(t, st, func(tx *store.Tx) {
		Record(tx, store.AuditEntry{User: "ana", Action: "key add"})
		RecordOwn(tx, target.OfEnv(store.Env{ID: "id1", Name: "home"}), "repair web", "7")
	})
	if got := entries(t, st); got[0].Result != "done" || got[1].Result != "started" {
		t.Errorf("while the job runs: %+v", got)
	}
	storetest.Update(t, st, func(tx *store.Tx) {
		JobEnded(tx, task.Job{ID: "7", Task: task.Task{State: task.Failed, Error: "web crashed\n  | token=abc"}})
		JobEnded(tx, task.Job{ID: "7", Task: task.Task{State: task.Done}})
	})
	got := entries(t, st)[1]
	want := store.AuditEntry{
		Time: got.Time, User: "dodo", Action: "repair web", Env: "home", EnvID: "id1",
		Result: "failed", Error: "web crashed", Job: "7",
	}
	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestARefusalIsCutShort(t *testing.T) {
	t.Parallel()
	st, long := storetest.Open(t), strings.Repeat("x", 10*maxText)
	NewLog(t.Context(), st).RecordRefusal(store.AuditEntry{User: "ana", Action: long, Error: long})
	got := entries(t, st)[0]
	if got.Result != "refused" || utf8.RuneCountInString(got.Action+got.Error) > 2*(maxText+1) {
		t.Errorf("got %+v", got)
	}
}

func TestAFloodOfRefusalsCrowdsOutNobodyElses(t *testing.T) {
	t.Parallel()
	st := storetest.Open(t)
	log := NewLog(t.Context(), st)
	log.anonymous.SetBurst(2)
	log.members.SetBurst(3)
	for range 5 {
		log.RecordRefusal(store.AuditEntry{})
		log.RecordMemberRefusal(store.AuditEntry{User: "ben@home"})
		log.RecordRefusal(store.AuditEntry{User: "ana"})
	}
	counts := map[string]int{}
	for _, entry := range entries(t, st) {
		counts[entry.User]++
	}
	if counts[""] != 2 || counts["ben@home"] != 3 || counts["ana"] != 5 {
		t.Errorf("the log has %v", counts)
	}
}

func TestEntriesAreKeptFor400Days(t *testing.T) {
	t.Parallel()
	st := storetest.Open(t)
	storetest.Update(t, st, func(tx *store.Tx) {
		for _, days := range []int{500, 401, 399, 0} {
			entry := store.AuditEntry{Time: time.Now().AddDate(0, 0, -days)}
			store.Audit.Put(tx, store.Serial(store.Audit.Next(tx)), entry)
		}
	})
	expect.Must(t, NewLog(t.Context(), st).Prune())
	if got := entries(t, st); len(got) != 2 || time.Since(got[0].Time) > keepFor {
		t.Errorf("left are %+v", got)
	}
}
