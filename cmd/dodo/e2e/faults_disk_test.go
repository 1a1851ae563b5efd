package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
)

// smallDisk is a tmpfs that holds a rig's data folder, and that the test can fill.
type smallDisk struct {
	*rig
	// ballast is the file that fills it.
	ballast  string
	refusals int
}

func mountSmallDisk(r *rig) *smallDisk {
	mounts := r.unshareMounts("mkdir disk; mount -t tmpfs -o size=48m tmpfs disk")
	return &smallDisk{rig: r, ballast: mounts.reach(r.path("disk/ballast"))}
}

// mountNamespace is the ID of the process that holds one. Its mounts and loop devices end with the test.
type mountNamespace int

// unshareMounts runs a script in a new mount namespace, in which the rig then starts dodo.
func (r *rig) unshareMounts(script string) mountNamespace {
	// cat ends with its input, even if the test is killed.
	holder := r.command(r.Context(), "unshare", "--mount", "sh", "-ec", "{\n"+script+"\n} >/dev/null; echo; exec cat")
	holder.Stderr = os.Stderr
	_, err := holder.StdinPipe()
	r.check(err)
	mounted, err := holder.StdoutPipe()
	r.check(err)
	r.check(holder.Start())
	r.Cleanup(func() { _ = holder.Wait() })
	_, err = bufio.NewReader(mounted).ReadByte()
	r.check(err)
	mounts := mountNamespace(holder.Process.Pid)
	r.data, r.program = mounts.reach(r.data), mounts.enter(r.program...)
	return mounts
}

// reach turns a path in the namespace into one for the test.
func (m mountNamespace) reach(path string) string { return fmt.Sprintf("/proc/%d/root%s", m, path) }

// enter has a command run in the namespace.
func (m mountNamespace) enter(command ...string) []string {
	return append([]string{"nsenter", "--mount", "--target", fmt.Sprint(m)}, command...)
}

// fill leaves so many bytes of room.
func (d *smallDisk) fill(room int64) {
	err := os.WriteFile(d.ballast, make([]byte, 48<<20), 0o600)
	if !errors.Is(err, syscall.ENOSPC) {
		d.Fatalf("the disk did not fill: %v", err)
	}
	info, err := os.Stat(d.ballast)
	d.check(err)
	d.check(os.Truncate(d.ballast, info.Size()-room))
}

func (d *smallDisk) free() { d.check(os.Remove(d.ballast)) }

// noteRefusal counts a change that has failed, and checks that it names the cause.
func (d *smallDisk) noteRefusal(err error) {
	if err == nil {
		return
	}
	d.refusals++
	if !strings.Contains(strings.ToLower(err.Error()), "no space left on device") {
		d.Errorf("the refusal does not name the cause: %v", err)
	}
}

// useUpSparePages creates environments on a full disk until one has been taken and a later one refused.
func (d *smallDisk) useUpSparePages() {
	taken := false
	for len(d.tenants) <= 100 {
		err := d.newTenant().create()
		d.noteRefusal(err)
		switch {
		case err == nil:
			taken = true
		case taken:
			return
		default:
			// There were too few. A write with room leaves the pages that it replaced.
			d.free()
			d.check(d.newTenant().create())
			d.fill(0)
		}
	}
	d.Fatalf("the store never ran out of room, or never had a spare page; an environment was taken: %t", taken)
}

func testFullDisk(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	disk := mountSmallDisk(r)
	r.populate(3)
	reader, busy, writer := r.bystander(), r.tenants[0], r.tenants[1]

	// The disk fills under jobs. New environments use up the store's spare pages,
	// and their jobs find no room for a repository.
	r.relay.setDown(true)
	r.check(busy.install("a0"))
	r.check(busy.install("a1"))
	r.check(busy.push("a2", "a0"))
	disk.fill(0)
	disk.useUpSparePages()
	r.relay.setDown(false)
	r.until(r.succeeds("ssh dodo job list --json | grep 'no space left on device'"))
	reader.checkReads()
	err := writer.push("a0", "a1")
	if err == nil {
		t.Error("a push was taken with no room")
	}
	disk.noteRefusal(err)
	disk.free()
	r.verify()

	// With a little more room each time, a change fails at each of its writes in turn.
	r.tenants = r.tenants[:3]
	for room := int64(0); room <= 48<<10; room += pick[int64](12<<10, 4<<10) {
		disk.fill(room)
		disk.noteRefusal(writer.toggleRecord("t0"))
		disk.fill(room)
		disk.noteRefusal(busy.push("a0", "a1"))
		disk.free()
		r.verify()
	}
	r.kill()
	r.checkStore()
	t.Logf("%d refusals", disk.refusals)
}
