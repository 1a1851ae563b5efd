package certificates

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"dodo/apps/builtin/certs"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/storetest"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

// refusingCA returns the directory of a CA that takes no orders.
func refusingCA(t *testing.T) string {
	ca := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(ca.Close)
	return ca.URL
}

func TestAFailedOrderIsNotMadeAgainAtOnceUnlessOfAnotherCA(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	look := func() time.Time {
		next, err := f.orderDue(t.Context(), false)
		expect.Must(t, err)
		return next
	}
	f.Directory = refusingCA(t)
	look()
	f.wantJobs(task.Failed)
	got := f.listed()
	if next := look(); got.Trusted || got.Error == "" || !next.Equal(got.RetryAt) {
		t.Errorf("it looks again at %v, and lists %+v", next, got)
	}
	f.wantJobs(task.Failed)

	f.Directory = refusingCA(t)
	look()
	f.wantJobs(task.Failed, task.Failed)
}

func TestThePauseAfterAFailedOrderDoubles(t *testing.T) {
	t.Parallel()
	f, cause := newFixture(t), errors.New("refused")
	var hours []float64
	for range 7 {
		if err := f.recordFailure(certs.ForDomain(domain), cause); !errors.Is(err, cause) || task.RunsAgain(err) {
			t.Fatalf("the step ends with %v", err)
		}
		hours = append(hours, time.Until(f.storedOrder().RetryAt).Round(30*time.Minute).Hours())
	}
	if want := []float64{0.5, 1, 2, 4, 8, 16, 16}; !slices.Equal(hours, want) {
		t.Errorf("it pauses for %v hours, want %v", hours, want)
	}
}

func TestNobodyHurriesACAsRateLimit(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.Directory = refusingCA(t)
	limited := store.Order{Tried: f.Directory, Limited: true, RetryAt: time.Now().Add(time.Hour)}
	storetest.Update(t, f.Store, func(tx *store.Tx) { store.Orders.Put(tx, domain, limited) })
	started, err := f.Renew(f.as("owner"), "home", 0)
	expect.Must(t, err)
	job, err := f.Engine.Follow(t.Context(), started.ID, func(job task.Job) bool { return job.State != task.Waiting })
	expect.Must(t, err)
	if step := job.Tasks[0].Tasks[1]; !strings.HasPrefix(step.Note, "the CA's rate limit is reached") {
		t.Errorf("the order is %+v", step)
	}
}

func TestAnOrderEndsWithItsEnvironmentOrItsCA(t *testing.T) {
	t.Parallel()
	f, ref, subject := newFixture(t), target.RefTo(home), certs.ForDomain(domain)
	expect.Refused(t, f.checkStillWanted(ref, subject), errs.Failed, "the server no longer has an --acme-directory")
	f.Directory = "a public CA"
	expect.Must(t, f.checkStillWanted(ref, subject))
	expect.Refused(t, f.checkStillWanted(ref, certs.ForDomain("gone.test")), errs.NotFound, "no longer has the domain")
	expect.Must(t, target.EditEnv(f.Store, home, func(env *store.Env) { env.State = store.EnvDeleting }))
	expect.Refused(t, f.checkStillWanted(ref, subject), errs.NotFound, "the environment was deleted")
}
