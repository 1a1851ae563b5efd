package clusters

import (
	"context"
	"fmt"
	"testing"

	"dodo/store"
	"dodo/store/storetest"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

func TestTheHealthyClusterWithTheFewestEnvironmentsIsChosen(t *testing.T) {
	t.Parallel()
	eu := map[string]string{"region": "eu"}
	leaving := ready("leaving", eu)
	leaving.Leaving = true
	r := newRegistry(t, ready("busy", eu), ready("calm", nil), store.Cluster{Name: "new", Labels: eu}, leaving)
	storetest.Update(t, r.Store, func(tx *store.Tx) {
		for i, cluster := range []string{"busy", "busy", "calm"} {
			store.Envs.Put(tx, fmt.Sprint(i), store.Env{Cluster: cluster})
		}
		for asked, want := range map[string]string{"": "calm", "all": "calm", "region=eu": "busy", "new": "new"} {
			if got, err := r.Choose(tx, asked); got != want {
				t.Errorf("for %q it chose %q, %v", asked, got, err)
			}
		}
		for _, asked := range []string{"leaving", "region=us"} {
			_, err := r.Choose(tx, asked)
			expect.Refused(t, err, errs.NotFound, fmt.Sprintf("there is no cluster %q; use one of: busy, calm",
				asked))
		}

		store.Clusters.DeleteAll(tx, "")
		if got, err := r.Choose(tx, ""); got != "" || err != nil {
			t.Errorf("of none it chose %q, %v", got, err)
		}
		_, err := r.Choose(tx, "edge")
		expect.Refused(t, err, errs.NotFound, "nor any other; leave out --cluster")
	})
}

func TestOnlyAnotherKubeconfigHasTheDefaultClusterBootstrappedAgain(t *testing.T) {
	t.Parallel()
	st := storetest.Open(t)
	expect.Must(t, RegisterDefault(st, []byte("first")))
	storetest.Update(t, st, func(tx *store.Tx) {
		store.Clusters.Edit(tx, Default, func(c *store.Cluster) { c.Bootstrap, c.Borrowed = BootstrapVersion, false })
		tx.Seal(KubeconfigName(Default), []byte("dodo's own"))
	})
	for _, c := range []struct {
		given, used string
		isDue       bool
	}{{"first", "dodo's own", false}, {"second", "second", true}} {
		expect.Must(t, RegisterDefault(st, []byte(c.given)))
		record, _, err := store.Clusters.Read(st, Default)
		expect.Must(t, err)
		used, err := st.Secret(KubeconfigName(Default))
		if string(used) != c.used || (record.Bootstrap == 0) != c.isDue || record.Borrowed != c.isDue {
			t.Errorf("given %q, it uses %q for %+v, %v", c.given, used, record, err)
		}
	}
}

func TestDisconnectingEndsAClustersLoopsAndWakesItsWaiters(t *testing.T) {
	t.Parallel()
	r := newRegistry(t, store.Cluster{Name: "edge", Job: "7"})
	edge, ended := r.Get("edge"), make(chan string)
	r.RunOnEach(func(ctx context.Context, c *Cluster) {
		<-ctx.Done()
		ended <- c.Name
	})
	expect.Refused(t, r.CheckReady("edge"),
		errs.Unavailable, "not set up yet; a server admin can see why with: "+
			"ssh dodo job status 7")
	storetest.Update(t, r.Store, func(tx *store.Tx) { r.Disconnect(tx, "edge") })
	if name := <-ended; name != "edge" || !edge.IsReady() || r.Get("edge") != nil {
		t.Errorf("the loop of %s has ended, and left are %v", name, r.All())
	}
}
