package doctor

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestASlowAreaTellsItsFaultsAndItsProgressAsItGoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := &exam{area: "repositories", findings: make(chan Finding, maxAhead)}
		go e.run(t.Context(), func(e *exam, _ context.Context) string {
			e.total.Store(2)
			e.note(Problem, "restore it", "the first is damaged")
			e.done.Add(1)
			time.Sleep(5 * time.Second)
			e.note(Problem, "restore it", "the second is damaged")
			return "all is fine"
		})
		start := time.Now()
		var got []string
		hear := func(what any) { got = append(got, fmt.Sprint(time.Since(start), " ", what)) }
		e.reportTo(Report{Found: func(f Finding) { hear(f.Text) }, Waiting: func(p Progress) { hear(p) }})
		want := []string{
			"0s the first is damaged", "2s {repositories 1 2}", "4s {repositories 1 2}", "5s the second is damaged",
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
