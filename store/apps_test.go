package store

import "testing"

func TestAFailedChangeWaitsThroughAmendments(t *testing.T) {
	app := App{Applied: Revision{Hash: "good"}}
	expect := func(failure, job string) {
		t.Helper()
		if app.Error != failure || app.JobOfChange() != job || (app.Failed == app.Desired.Hash) != (failure != "") {
			t.Fatalf("got %+v, want the failure %q of job %s", app, failure, job)
		}
	}
	app.Want(Revision{Hash: "bad"}, "1")
	app.Amend(Revision{Hash: "bad, stopped"}, nil, "2")
	app.Applied.Hash = "good, stopped"
	app.JobEnded("2", "")
	expect("", "1")
	app.JobEnded("1", "superseded")
	expect("superseded", "1")

	app.Amend(Revision{Hash: "bad, new secret"}, []string{"password"}, "3")
	app.JobEnded("3", "canceled")
	expect("superseded", "1")
	if app.InForce().Hash != "good, stopped" {
		t.Errorf("%+v is in force", app.InForce())
	}

	app.Applied = app.Desired
	app.JobEnded("1", "")
	expect("", "3")

	app.Want(Revision{Hash: "newer"}, "4")
	app.JobEnded("3", "too late")
	expect("", "4")
}

func TestALostAppIsRebuiltAsItRan(t *testing.T) {
	app := App{Applied: Revision{Hash: "good"}}
	app.Want(Revision{Hash: "bad"}, "1")
	pending := app
	pending.LoseRelease()
	if pending.InForce().Hash != "bad" {
		t.Errorf("a change that has not failed is left out: %+v", pending)
	}

	app.JobEnded("1", "crashed")
	app.LoseRelease()
	app.LoseRelease()
	if app.InForce().Hash != "good" || app.Error != "crashed" {
		t.Errorf("got %+v", app)
	}
	app.Want(Revision{Hash: "fixed"}, "2")
	if app.InForce().Hash != "fixed" {
		t.Errorf("got %+v", app)
	}
}

func TestAWildcardWebsiteServesOnlyHostNamesOneLabelBelow(t *testing.T) {
	access := Access{Sites: []Site{{Host: "*.a.test", Path: "/"}, {Host: "x.a.test", Path: "/", Port: "own"}}}
	for host, want := range map[string]Site{
		"b.a.test": {Host: "b.a.test", Path: "/"}, "x.a.test": access.Sites[1],
		"a.test": {}, "c.b.a.test": {}, "*.a.test": {}, "evil.test/.a.test": {}, "me@evil.a.test": {},
	} {
		if got, _ := access.SiteAt(host, "/"); got != want {
			t.Errorf("%s is served by %+v", host, got)
		}
	}
}
