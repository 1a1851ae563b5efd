package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// readsGoOn checks that a tenant who changes nothing gets answers from commands, git and DNS.
func (t *tenant) readsGoOn() {
	t.Helper()
	began := time.Now()
	found, _, err := t.inGit()
	t.check(errors.Join(err, t.settle(found), t.dnsAgrees(), t.shell("ssh dodo env status %s; ssh dodo app list %[1]s; ssh dodo job list; ssh dodo audit", t.name)))
	if took := time.Since(began); took > 20*time.Second {
		t.Errorf("reads took %s", took)
	}
}

// bystander takes one tenant out of the random changes, and gives it something to read.
func (r *rig) bystander() *tenant {
	t := r.tenants[len(r.tenants)-1]
	t.still = true
	r.check(errors.Join(t.install("a0"), t.toggleRecord("t0"), t.setSecret()))
	r.verify()
	return t
}

// troubleTheCluster lets no command or job fail, and never restarts dodo.
func troubleTheCluster(t *testing.T) {
	r := newRig(t)
	r.populate(3)
	reader := r.bystander()
	aMoment := func() { time.Sleep(time.Duration(r.random.Int64N(int64(time.Second)))) }
	slow := func(by time.Duration) func() {
		return func() {
			r.delay.Store(int64(by))
			defer r.delay.Store(0)
			over := time.After(by + 2*time.Second)
			reader.readsGoOn()
			<-over
		}
	}
	faults := []func(){
		func() {
			for range 5 {
				r.relay.set(true)
				r.relay.set(false)
				aMoment()
			}
		},
		slow(300 * time.Millisecond),
		slow(8 * time.Second), // longer than dodo's health check waits
		func() {
			restarted := make(chan error, 1)
			go func() { restarted <- manageCluster(os.Getenv("CLUSTER_DIR"), "restart-api") }()
			aMoment()
			reader.readsGoOn()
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
			r.during(func(func()) {
				aMoment()
				fault()
			})
			// Only a watch that works again tells dodo to repair this.
			r.check(r.kube.ConfigMaps("env-"+reader.name).Delete(t.Context(), app, meta.DeleteOptions{}))
			r.verify()
		}
	}
}

// ownDisk puts the data folder on a small tmpfs, in a mount namespace of its own, and returns that disk.
func (r *rig) ownDisk() string {
	holder := r.command(r.Context(), "unshare", "--mount", "sh", "-ec", "mkdir disk; mount -t tmpfs -o size=48m tmpfs disk; echo; exec sleep 3600")
	mounted, err := holder.StdoutPipe()
	r.check(errors.Join(err, holder.Start()))
	r.Cleanup(func() { _ = holder.Wait() })
	_, err = bufio.NewReader(mounted).ReadByte()
	r.check(err)
	disk := fmt.Sprintf("/proc/%d/root%s", holder.Process.Pid, r.path("disk"))
	r.data, r.program = disk+"/data", append([]string{"nsenter", "--mount", "--target", fmt.Sprint(holder.Process.Pid)}, r.program...)
	return disk
}

func fillTheDisk(t *testing.T) {
	r := newRig(t)
	ballast := r.ownDisk() + "/ballast"
	r.populate(3)
	reader, busy, writer := r.bystander(), r.tenants[0], r.tenants[1]
	leave := func(room int64) {
		if err := os.WriteFile(ballast, make([]byte, 48<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("the disk did not fill: %v", err)
		}
		info, err := os.Stat(ballast)
		r.check(errors.Join(err, os.Truncate(ballast, info.Size()-room)))
	}
	refusals := 0
	refused := func(err error) bool {
		if err == nil {
			return false
		}
		if refusals++; !strings.Contains(strings.ToLower(err.Error()), "no space left on device") {
			t.Errorf("the refusal does not name the cause: %v", err)
		}
		return true
	}

	// The disk fills under jobs. New environments use up the store's spare pages, and their jobs find no room for a repository.
	r.relay.set(true)
	r.check(errors.Join(busy.install("a0"), busy.install("a1"), busy.push("a2", "a0")))
	leave(0)
	for taken := false; ; {
		if len(r.tenants) > 100 {
			t.Fatalf("the store never ran out of room, or never had a spare page; an environment was taken: %t", taken)
		}
		if !refused(r.newTenant().create()) {
			taken = true
		} else if taken {
			break
		} else {
			// There were too few. A write with room leaves the pages that it replaced.
			r.check(errors.Join(os.Remove(ballast), r.newTenant().create()))
			leave(0)
		}
	}
	r.relay.set(false)
	r.until(func() error { return r.shell("ssh dodo job list --json | grep 'no space left on device'") })
	reader.readsGoOn()
	if !refused(writer.push("a0", "a1")) {
		t.Error("a push was taken with no room")
	}
	r.check(os.Remove(ballast))
	r.verify()

	// With a little more room each time, a change fails at each of its writes in turn.
	r.tenants = r.tenants[:3]
	for room := int64(0); room <= 48<<10; room += pick[int64](12<<10, 4<<10) {
		leave(room)
		refused(writer.toggleRecord("t0"))
		leave(room)
		refused(busy.push("a0", "a1"))
		r.check(os.Remove(ballast))
		r.verify()
	}
	r.kill()
	r.checkStore()
	t.Logf("%d refusals", refusals)
}
