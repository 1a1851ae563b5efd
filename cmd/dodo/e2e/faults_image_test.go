package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// fileSystem is a way to format and mount a disk.
type fileSystem struct{ name, mkfs, options string }

const (
	mkfsExt4 = "mkfs.ext4 -q -N 32768 -E lazy_itable_init=0"
	// By default ext4 writes a file's content before its new name, and commits every five seconds.
	// Both hide a sync that is missing.
	unforgiving = "data=writeback,noauto_da_alloc,commit=600"
)

var fileSystems = []fileSystem{
	// Names reach the disk as late as they may.
	{"ext4", mkfsExt4, unforgiving},
	// Names reach it at once, and contents late, as when other programs keep the journal busy.
	{"ext4-dirsync", mkfsExt4, unforgiving + ",dirsync"},
	{"xfs", "mkfs.xfs -q", "nouuid"},
	// A sync saves little more than the file that it names.
	{"btrfs", "mkfs.btrfs -q", "commit=300"},
}

// loopDisk is a file system on a loop device, which holds a rig's data folder.
//
// Its image lies on an XFS in memory, where a reflink copies it at one instant. Such a copy has all that
// the file system has sent to its device, and nothing of its cache: it is what a power cut leaves.
type loopDisk struct {
	*rig
	fileSystem
	mounts mountNamespace
	// image is the one that is mounted, and counters has the statistics of its device.
	image, counters string
	copies          int
}

func mountLoopDisk(r *rig, kind fileSystem) *loopDisk {
	d := &loopDisk{rig: r, fileSystem: kind}
	d.mounts = r.unshareMounts(`
		mkdir disk images memory
		mount -t tmpfs -o size=4g tmpfs memory
		truncate -s 16G memory/xfs
		mkfs.xfs -q -m reflink=1 memory/xfs
		mount -o loop,discard memory/xfs images
		truncate -s 2G images/0
		` + kind.mkfs + " images/0")
	d.mount(r.path("images/0"))
	return d
}

func (d *loopDisk) mount(image string) {
	d.must(d.mounts.enter("mount", "-o", "loop,"+d.options, image, d.path("disk"))...)
	device := strings.TrimSpace(d.must(d.mounts.enter("findmnt", "-no", "SOURCE", d.path("disk"))...))
	d.image, d.counters = image, filepath.Join("/sys/block", filepath.Base(device), "stat")
}

// cut returns an image of the disk as a power cut would leave it now.
func (d *loopDisk) cut() (image string, err error) {
	d.copies++
	image = d.path(fmt.Sprint("images/", d.copies))
	from, err := os.Open(d.mounts.reach(d.image))
	if err != nil {
		return "", err
	}
	defer func() { _ = from.Close() }()
	to, err := os.Create(d.mounts.reach(image))
	if err != nil {
		return "", err
	}
	return image, errors.Join(unix.IoctlFileClone(int(to.Fd()), int(from.Fd())), to.Close())
}

// swap ends dodo, and puts another image in the place of its disk.
func (d *loopDisk) swap(image string) {
	d.kill()
	// The gits that dodo has started take a moment to miss it.
	d.until(func() error {
		_, err := d.run(d.mounts.enter("umount", d.path("disk"))...)
		return err
	})
	d.discard(d.image)
	d.mount(image)
}

func (d *loopDisk) discard(image string) { d.check(os.Remove(d.mounts.reach(image))) }

// frame is the disk at one moment of an action.
type frame struct {
	image string
	// acknowledged means that the action had reported its success by then.
	acknowledged bool
}

// film cuts the disk whenever it has been written to while act and then settle run, and at the moment when act ends.
func (d *loopDisk) film(act, settle func()) []frame {
	var frames []frame
	record := func(during func(), acknowledged bool) {
		var camera errgroup.Group
		var over atomic.Bool
		camera.Go(func() error {
			for last := ""; last == "" || !over.Load(); time.Sleep(50 * time.Microsecond) {
				counters, err := os.ReadFile(d.counters)
				if err != nil {
					return err
				}
				if writes := strings.Fields(string(counters))[4]; writes != last {
					image, err := d.cut()
					if err != nil {
						return err
					}
					last, frames = writes, append(frames, frame{image, acknowledged})
				}
			}
			return nil
		})
		defer func() {
			over.Store(true)
			d.check(camera.Wait())
		}()
		during()
	}
	record(act, false)
	record(settle, true)
	return frames
}

// canMountLoops is nil on a machine that has what a loopDisk needs.
func canMountLoops() error {
	if err := unix.Access("/dev/loop-control", unix.W_OK); err != nil {
		return fmt.Errorf("/dev/loop-control: %w", err)
	}
	_, err := exec.LookPath("mkfs.xfs")
	return err
}
