package envs_test

import (
	"context"
	"os"
	"slices"
	"testing"

	"dodo/provision/appstatus"
	"dodo/provision/domains"
	"dodo/provision/envs"
	"dodo/provision/jobs"
	"dodo/provision/provisiontest"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

var deleteHome = envs.Delete{Name: "home", Confirm: "home"}

func TestDeletingTakesAnAdminWhoConfirms(t *testing.T) {
	t.Parallel()
	s := provisiontest.Start(t)
	s.CreateEnv("home")
	_, err := s.Envs.Delete(s.NewUserIn("home", "will", store.Write), deleteHome)
	expect.Refused(t, err, errs.Denied, "this needs admin access to home")
	ana := s.NewUserIn("home", "ana", store.Admin)
	_, err = s.Envs.Delete(ana, envs.Delete{Name: "home", Confirm: "yes"})
	expect.Refused(t, err, errs.Invalid, "for good; to go ahead: ssh dodo env delete home --confirm home")

	forced := envs.Delete{Name: "home", Confirm: "home", Force: true}
	_, err = s.Envs.Delete(ana, forced)
	expect.Refused(t, err, errs.Denied, "only a server admin may do that")
	_, err = s.Envs.Delete(s.Admin, forced)
	expect.Refused(t, err, errs.Conflict, "--force is for an environment whose cluster is unreachable")
}

func TestDeletingFreesTheNameAndPassesNothingOn(t *testing.T) {
	t.Parallel()
	s := provisiontest.Start(t)
	// keys are the public halves of those for secrets, DNSSEC and certificates.
	keys := func() [3]string {
		ds, err := s.DNS.DS(s.Admin, domains.Zone{Env: "home"})
		expect.Must(t, err)
		ca, err := s.Certificates.CA(s.Admin, domains.Zone{Env: "home"})
		expect.Must(t, err)
		return [3]string{s.File("home", "secrets/recipient.txt"), ds.Digest, string(ca)}
	}
	s.Done(s.Envs.Create(t.Context(), s.NewUser("ana"), envs.Create{Name: "home"}))
	s.Done(s.Envs.Set(t.Context(), s.Admin, "home", envs.Settings{AddDomains: []string{"corp.test"}}))
	s.Update(func(tx *store.Tx) {
		store.Apps.Put(tx, "home/db", store.App{Name: "db"})
		store.Kept.Put(tx, "home/old", store.KeptData{Volumes: true})
	})
	before := keys()

	s.Done(s.Envs.Delete(s.As("ana"), deleteHome))
	left := reservations(s)
	s.View(func(tx *store.Tx) {
		left = slices.Concat(left, store.Apps.Keys(tx, ""), store.Kept.Keys(tx, ""), store.Links.Keys(tx, ""))
	})
	if _, err := os.Stat(s.Repos.Get("home").Dir()); err == nil || len(left) > 0 {
		t.Errorf("its repository is left, or %v", left)
	}

	s.CreateEnv("home")
	for i, key := range keys() {
		if key == before[i] {
			t.Errorf("the new home has the old one's %s", key)
		}
	}
	_, err := s.Envs.Status(t.Context(), s.As("ana"), "home")
	expect.Refused(t, err, errs.NotFound, `there is no environment "home"`)
	s.Done(s.Envs.Create(t.Context(), s.As("ana"), envs.Create{Name: "again"}))
}

// deleter deletes the environment that it watches, and keeps the last job that it is told of.
type deleter struct {
	start func()
	last  jobs.Job
}

func (d *deleter) Status(envs.Status) { d.start() }
func (d *deleter) Job(job jobs.Job)   { d.last = job }
func (d *deleter) Pod(appstatus.Pod)  {}

func TestFollowingEndsWithTheDeletion(t *testing.T) {
	t.Parallel()
	s := provisiontest.Start(t)
	s.CreateEnv("home")
	watcher := &deleter{start: func() {
		_, err := s.Envs.Delete(s.Admin, deleteHome)
		expect.Must(t, err)
	}}
	ctx, cancel := context.WithTimeout(t.Context(), expect.Patience)
	defer cancel()
	expect.Must(t, s.Envs.Follow(ctx, s.As("admin"), "home", watcher))
	if watcher.last.Title != "Delete environment home" || watcher.last.State != task.Done {
		t.Errorf("the last job shown is %+v", watcher.last)
	}
}
