package gitops_test

import (
	"strings"
	"testing"

	"dodo/provision/change"
	pt "dodo/provision/provisiontest"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

func TestASyncTriesAgainOnlyWhatIsBehindAndHasItsData(t *testing.T) {
	s := start(t)
	first := s.Commit("home", pt.Files{"apps/fine.yaml": hello, "apps/failed.yaml": hello, "apps/lost.yaml": hello})
	s.MarkRunning("home", "fine")
	s.MarkFailed("home", "failed")
	s.EditApp("home", "lost", (*store.App).LoseData)

	var notes []string
	opts := change.Options{Note: func(note string) { notes = append(notes, note) }}
	job := s.Done(s.Git.Sync(t.Context(), s.Admin, home, opts))
	for app, want := range map[string]string{"fine": first.ID, "failed": job.ID, "lost": first.ID} {
		expect.Equal(t, "the job of "+app, s.App("home", app).Job, want)
	}
	expect.Contains(t, strings.Join(notes, "\n"), "lost is left out: its data is not in this cluster")
	expect.Equal(t, "main", s.Main("home").Commit, first.Revision)

	s.EditApp("home", "fine", func(app *store.App) { app.PlanData(store.RestoreData, app.Job, "") })
	_, err := s.Git.Sync(t.Context(), s.Admin, home, opts)
	expect.Refused(t, err, errs.Conflict, "the restore of fine did not finish")
}
