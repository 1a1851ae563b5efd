package e2e

import (
	"fmt"
	"os"
	"testing"
	"time"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// checkReads checks that a tenant who changes nothing gets answers from commands, git and DNS.
func (t *tenant) checkReads() {
	t.Helper()
	began := time.Now()
	found, _, err := t.inGit()
	t.check(err)
	t.check(t.accept(found))
	t.check(t.checkDNS())
	t.check(t.shell("ssh dodo env status %s; ssh dodo app list %[1]s; ssh dodo job list; ssh dodo audit", t.name))
	if took := time.Since(began); took > 20*time.Second {
		t.Errorf("reads took %s", took)
	}
}

// bystander takes one tenant out of the random changes, and gives it something to read.
func (r *rig) bystander() *tenant {
	t := r.tenants[len(r.tenants)-1]
	t.readOnly = true
	r.check(t.install("a0"))
	r.check(t.toggleRecord("t0"))
	r.check(t.setSecret())
	r.verify()
	return t
}

// testClusterFaults lets no command or job fail, and never restarts dodo.
func testClusterFaults(t *testing.T) {
	r := newRig(t)
	r.populate(3)
	reader := r.bystander()
	slow := func(by time.Duration) func() {
		return func() {
			r.delay.Store(int64(by))
			defer r.delay.Store(0)
			over := time.After(by + 2*time.Second)
			reader.checkReads()
			<-over
		}
	}
	faults := []func(){
		func() {
			for range 5 {
				r.relay.setDown(true)
				r.relay.setDown(false)
				r.sleepUpTo(time.Second)
			}
		},
		slow(300 * time.Millisecond),
		slow(8 * time.Second), // longer than dodo's health check waits
		func() {
			restarted := make(chan error, 1)
			go func() { restarted <- manageCluster(os.Getenv("CLUSTER_DIR"), "restart-api") }()
			r.sleepUpTo(time.Second)
			reader.checkReads()
			r.check(<-restarted)
		},
	}
	for round := range pick(1, 3) {
		// Repairs of one app slow down after five, so each round has its own.
		app := fmt.Sprint("a", round)
		if round > 0 {
			r.check(reader.install(app))
			r.verify()
		}
		for _, fault := range faults {
			r.changeDuring(func(func()) {
				r.sleepUpTo(time.Second)
				fault()
			})
			// Only a watch that works again tells dodo to repair this.
			r.check(r.kube.ConfigMaps("env-"+reader.name).Delete(t.Context(), app, meta.DeleteOptions{}))
			r.verify()
		}
	}
}
