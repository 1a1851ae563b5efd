package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"dodo/store"
)

// powerTest starts dodo on what power cuts leave of its disk.
type powerTest struct {
	*loopDisk
	home *tenant
}

func testPowerCuts(t *testing.T) {
	if testing.Short() {
		t.Skip("too long for -short")
	}
	if err := canMountLoops(); err != nil && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	for _, kind := range fileSystems[:pick(2, len(fileSystems))] {
		t.Run(kind.name, func(t *testing.T) {
			t.Parallel()
			r := newRigWithoutCluster(t)
			p := powerTest{mountLoopDisk(r, kind), r.newTenant()}
			p.cutFirstStart()
			p.cutEachChange()
			p.cutMigration()
			p.cutRestore(p.cutBackup())
			p.cutChange("env delete", p.home.delete)
			p.cutUnderLoad(pick(1, 25))
		})
	}
	// The cluster keeps what dodo has done in it, while the store loses the latest progress of those jobs.
	t.Run("cluster", func(t *testing.T) {
		if !haveCluster() {
			t.Skip("no cluster")
		}
		t.Parallel()
		p := powerTest{loopDisk: mountLoopDisk(newRig(t), fileSystems[0])}
		// An operator's own key may not be on the disk yet either.
		p.check(os.Mkdir(p.data, 0o700))
		p.check(os.WriteFile(p.data+"/"+store.MasterKeyName, []byte(strings.Repeat("5a", 32)), 0o600))
		p.start()
		p.cutUnderLoad(pick(2, 25))
	})
}

// cutUnderLoad cuts the power while three tenants make random changes.
func (p powerTest) cutUnderLoad(cuts int) {
	for len(p.tenants) < 3 {
		p.check(p.newTenant().create())
	}
	p.verify()
	for range cuts {
		var image string
		enough := p.acknowledged.Load() + 1 + p.random.Int32N(3)
		p.changeDuring(func(allowFailures func()) {
			// However slow the machine is, there is something to lose.
			p.until(func() error {
				if p.acknowledged.Load() < enough {
					return errors.New("no change is acknowledged")
				}
				return nil
			})
			p.sleepUpTo(300 * time.Millisecond)
			allowFailures()
			p.kill()
			var err error
			image, err = p.cut()
			p.check(err)
		})
		p.swap(image)
		p.recover()
	}
	p.kill()
	p.checkStore()
	p.Logf("under load: %d cuts", cuts)
}

// recover starts dodo, which must have all that was acknowledged.
func (p powerTest) recover() {
	p.Helper()
	p.restart()
	p.verify()
	// dodo can mend these, but a cut is no excuse for them.
	for _, repair := range []string{"main named no commit", "HEAD did not name main", "refs was missing"} {
		if strings.Contains(p.read(p.path("log")), repair) {
			p.Fatalf("dodo had to repair a repository: %s", repair)
		}
	}
}

// checkChangesWork finds a stale lock, or anything else that blocks a push or a command.
func (p powerTest) checkChangesWork() {
	if p.home.confirmed["env"] == "" {
		p.check(p.home.create())
		p.until(p.idle)
	}
	p.check(p.home.push("a1", "a2"))
	p.check(p.home.toggleRecord("t1"))
}

// replay puts some of the frames in the disk's place, one after the other, and calls check for each. They
// are a few at random, and last that of the moment of the acknowledgement, from which the test goes on.
func (p powerTest) replay(scene string, frames []frame, check func(frame)) {
	at := slices.IndexFunc(frames, func(f frame) bool { return f.acknowledged })
	order := slices.DeleteFunc(p.random.Perm(len(frames)), func(i int) bool { return i == at })
	chosen := min(len(order), pick(p.random.IntN(2), 15))
	for _, i := range order[chosen:] {
		p.discard(frames[i].image)
	}
	current := 0
	defer func() {
		if p.Failed() {
			p.Logf("%s: at frame %d of %d, with the acknowledgement at %d", scene, current, len(frames), at)
		}
	}()
	for _, current = range append(order[:chosen], at) {
		p.swap(frames[current].image)
		clear(p.checkedJobs)
		check(frames[current])
	}
	p.Logf("%s: started on %d of %d frames", scene, chosen+1, len(frames))
}

// cutFirstStart has dodo make its store, its master key, its host key and a key for the admin.
func (p powerTest) cutFirstStart() {
	p.flags = []string{"--admin-key", ""}
	p.check(os.Remove(p.path("keys/dodo.pub")))
	signIn := p.succeeds("cp " + p.data + "/admin_ed25519 keys/dodo; ssh dodo whoami")
	frames := p.film(func() {
		p.start()
		p.until(signIn)
	}, func() {})
	key, host := p.read(p.path("keys/dodo")), p.read(p.path("known_hosts"))
	p.replay("first start", frames, func(f frame) {
		p.write("known_hosts", "")
		if f.acknowledged {
			p.write("known_hosts", host)
		}
		p.start()
		p.until(func() error {
			p.dead()
			return signIn()
		})
		if f.acknowledged && p.read(p.path("keys/dodo")) != key {
			p.Fatal("the admin has another key")
		}
		p.verify()
	})
}

func (p powerTest) cutEachChange() {
	home := p.home
	p.cutChange("env create", home.create)
	p.cutChange("app install", func() error { return home.install("a0") })
	p.cutChange("push", func() error { return home.push("a2", "a1") })
	p.cutChange("push of a pack", home.pushDraft)
	p.cutChange("git gc", home.dropDraft)
}

// cutChange cuts the power during one change and its job, with nothing else to sync the disk for it.
func (p powerTest) cutChange(scene string, change func() error) {
	p.until(p.idle)
	before := p.home.confirmed
	frames := p.film(func() { p.check(change()) }, func() { p.until(p.idle) })
	after := p.home.confirmed
	p.replay(scene, frames, func(f frame) {
		p.home.confirmed, p.home.unconfirmed = before, after
		if f.acknowledged {
			p.home.confirmed = after
		}
		p.checkCharts(p.home.confirmed["app/a0"] != "")
		p.recover()
		p.checkChangesWork()
	})
}

// checkCharts comes before a start, as dodo would take a lost chart from its catalogue again.
func (p powerTest) checkCharts(needed bool) {
	files, _ := filepath.Glob(p.data + "/charts/*.tgz") // the pattern is sound
	if needed && len(files) == 0 {
		p.Fatal("an app's chart is lost")
	}
	for _, file := range files {
		if store.Digest([]byte(p.read(file))) != "sha256:"+strings.TrimSuffix(filepath.Base(file), ".tgz") {
			p.Fatalf("%s is damaged", file)
		}
	}
}

// cutMigration expects the copy of the older store to be sound, as it is the way back to the older dodo.
func (p powerTest) cutMigration() {
	p.until(p.idle)
	p.kill()
	st, err := store.Open(p.data, "")
	p.check(err)
	p.check(errors.Join(st.Update(func(tx *store.Tx) error {
		store.Table[int]("format").Put(tx, "version", 1)
		return nil
	}), st.Close()))
	frames := p.film(func() {
		p.start()
		p.until(p.idle)
	}, func() {})
	p.replay("migration", frames, func(frame) {
		p.recover()
		p.write("older/"+store.FileName, p.read(p.data+"/"+store.FileName+".format-1"))
		older, err := store.Open(p.path("older"), p.data+"/"+store.MasterKeyName)
		p.check(err)
		_, found, err := store.Envs.Read(older, p.home.name)
		p.check(errors.Join(err, older.Check(), older.Close()))
		if !found {
			p.Fatal("the copy lacks the environment")
		}
	})
}

// restore runs dodo restore, on the disk.
func (p powerTest) restore(backup, into string) error {
	_, err := p.run(slices.Concat(p.program,
		[]string{"restore", backup, "--identity", p.path("keys/dodo"), "--data", into})...)
	return err
}

// cutBackup cuts the power during a scheduled backup, and returns a copy of that.
func (p powerTest) cutBackup() (backup string) {
	p.until(p.idle)
	p.kill()
	folder, flags := p.path("disk/backups/dodo"), p.flags
	p.flags = append(p.flags, "--backup-dir", folder, "--backup-every", "1s", "--backup-keep", "1")
	frames := p.film(func() {
		p.start()
		p.until(func() error {
			if !strings.Contains(p.read(p.path("log")), "wrote a backup") {
				return errors.New("no backup was reported")
			}
			return nil
		})
	}, p.kill)
	p.flags = flags
	p.replay("scheduled backup", frames, func(f frame) {
		files, _ := filepath.Glob(p.mounts.reach(folder) + "/dodo-*.age") // the pattern is sound
		if f.acknowledged && len(files) == 0 {
			p.Fatal("the backup that was reported is lost")
		}
		for _, file := range files {
			p.write("backup.age", p.read(file))
			p.check(p.restore(p.path("backup.age"), p.TempDir()))
		}
	})
	return p.path("backup.age")
}

// cutRestore expects a data folder that is whole, or one that dodo does not take for a new server's.
func (p powerTest) cutRestore(backup string) {
	data, saved := p.path("disk/data"), p.home.confirmed
	p.check(os.RemoveAll(p.data))
	p.must("sync", "--file-system", filepath.Dir(p.data))
	frames := p.film(func() { p.check(p.restore(backup, data)) }, func() {})
	p.replay("restore", frames, func(f frame) {
		if !f.acknowledged && !exists(filepath.Join(p.data, store.FileName)) {
			p.checkUnfinishedRestore()
			p.check(os.RemoveAll(p.data))
			p.check(p.restore(backup, data))
		}
		p.home.confirmed = saved
		p.recover()
		p.checkChangesWork()
	})
}

func (p powerTest) checkUnfinishedRestore() {
	if entries, _ := os.ReadDir(p.data); len(entries) == 0 {
		return
	}
	st, err := store.Open(p.data, "")
	if err == nil {
		p.Fatal(errors.Join(errors.New("half a restore was taken for a data folder"), st.Close()))
	}
	if !strings.Contains(fmt.Sprint(err), "was cut off") {
		p.Fatalf("the refusal does not name the cause: %v", err)
	}
}
