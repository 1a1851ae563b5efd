package metrics_test

import (
	"fmt"
	"testing"
	"time"

	"dodo/provision/envs"
	"dodo/provision/metrics"
	"dodo/provision/provisiontest"
	"dodo/store/util/expect"
)

// awaitCounts returns the figures once they count these jobs, ended jobs and environments.
func awaitCounts(t *testing.T, s *provisiontest.Server, want string) (figures metrics.Figures) {
	t.Helper()
	expect.Eventually(t, want, func() bool {
		var err error
		figures, err = s.Metrics.Gather()
		expect.Must(t, err)
		return fmt.Sprint(figures.Jobs, figures.JobsEnded, figures.Envs) == want
	})
	return figures
}

func TestTheFiguresCountEveryStateEvenAtZero(t *testing.T) {
	s := provisiontest.Start(t)
	s.CreateEnv("home")
	// The first commit of shop waits for this lock.
	unlock, err := s.Repos.Get("shop").Lock(t.Context())
	expect.Must(t, err)
	defer unlock()
	job, err := s.Envs.Create(t.Context(), s.Admin, envs.Create{Name: "shop"})
	expect.Must(t, err)
	during := awaitCounts(t, s, "map[queued:0 running:1 waiting:0] map[canceled:0 done:1 failed:0] "+
		"map[creating:1 deleting:0 failed:0 ready:1]")

	s.Wait(s.Jobs.Cancel(t.Context(), s.Admin, job.ID))
	after := awaitCounts(t, s, "map[queued:0 running:0 waiting:0] map[canceled:1 done:1 failed:0] "+
		"map[creating:0 deleting:0 failed:1 ready:1]")
	if during.QueueAge <= 0 || after.QueueAge != 0 {
		t.Errorf("the queue's age was %v, and is %v", during.QueueAge, after.QueueAge)
	}
	for _, ends := range []map[string]time.Time{after.Certificates, after.Signatures} {
		if _, hasShop := ends["shop.dodo.test"]; hasShop || time.Until(ends["home.dodo.test"]) < 24*time.Hour {
			t.Errorf("they end at %v", ends)
		}
	}
}
