package rsync

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"sync/atomic"
	"testing"
	"time"

	"dodo/store/util/expect"
)

// inFolder runs the scripts with this machine's programs.
func inFolder(dir string) Shell {
	return func(ctx context.Context, script string, args []string, stdin io.Reader, stdout, stderr io.Writer) error {
		cmd := exec.CommandContext(ctx, "sh", append([]string{"-c", script, "sh"}, args...)...)
		cmd.Dir, cmd.Stdout, cmd.Stderr = dir, stdout, stderr
		// As with a pod, the end does not wait for input that may never come.
		in, err := cmd.StdinPipe()
		if err == nil && stdin != nil {
			go func() {
				_, _ = io.Copy(in, stdin)
				_ = in.Close()
			}()
		}
		return errors.Join(err, cmd.Run())
	}
}

type folders struct {
	*testing.T
	*Pair
	from, to string
}

func newFolders(t *testing.T) folders {
	t.Parallel()
	expect.Program(t, "rsync")
	f := folders{T: t, from: t.TempDir(), to: t.TempDir()}
	f.Pair = &Pair{From: inFolder(f.from), To: inFolder(f.to), Since: time.Now(), Sent: new(atomic.Int64)}
	return f
}

func (f folders) run(in Shell, script string) string {
	f.Helper()
	var out bytes.Buffer
	if err := in(f.Context(), "set -e\nexec 2>&1\n"+script, nil, nil, &out, io.Discard); err != nil {
		f.Fatalf("%s: %v: %s", script, err, &out)
	}
	return out.String()
}

// pass also checks that the copy is whole.
func (f folders) pass(isLive bool) {
	f.Helper()
	expect.Must(f, f.Pass(f.Context(), isLive))
	const describe = `find . -mindepth 1 ! -type d -printf '%p %y %m %n %T@ %l\n' -o -printf '%p %m\n' | sort
		find . -type f -exec cksum {} + | sort`
	expect.Equal(f, "the copy", f.run(f.To, describe), f.run(f.From, describe))
}

func TestACopyFollowsEveryKindOfChange(t *testing.T) {
	f := newFolders(t)
	f.run(f.From, `mkdir -p a/empty; echo one >'a/new
line'; echo two >./-n; ln ./-n twin; ln -s nowhere link; mkfifo pipe
		truncate -s 20M 'large [*]\' parted; ln parted other`)
	f.pass(true)
	f.run(f.From, `rm -r a link; echo file >a; mkdir link; chmod 600 twin; echo more >>'large [*]\'
		cp parted new; mv new parted; echo changed >>parted`)
	f.pass(true)
	f.run(f.From, `mv 'large [*]\' renamed; rm twin`)
	f.pass(false)
}

// A program that has mapped a file into memory writes like this.
func TestAWriteThatKeepsSizeAndTimeIsCopied(t *testing.T) {
	f := newFolders(t)
	f.run(f.From, "echo before >small; head -c 20M /dev/urandom >large")
	f.pass(true)
	f.run(f.From, `for name in small large; do
		time=$(stat -c %y $name); printf after | dd of=$name conv=notrunc; touch -d "$time" $name
	done`)
	f.Sent.Store(0)
	f.pass(false)
	if sent := f.Sent.Load(); sent > 1<<20 {
		t.Errorf("%d bytes were sent for ten", sent)
	}
}

func TestAnEndThatIsGoneIsToldFromAFailure(t *testing.T) {
	f := newFolders(t)
	f.run(f.From, "echo data >file")
	f.To = func(context.Context, string, []string, io.Reader, io.Writer, io.Writer) error {
		return io.ErrUnexpectedEOF
	}
	if err := f.Pass(t.Context(), true); !errors.Is(err, ErrCutOff) {
		t.Errorf("got %v", err)
	}
	f.To = func(ctx context.Context, script string, args []string, in io.Reader, out, stderr io.Writer) error {
		return inFolder(f.to)(ctx, "trap '' XFSZ; ulimit -f 100\n"+script, args, in, out, stderr)
	}
	f.run(f.From, "head -c 1M /dev/urandom >file")
	expect.Contains(t, fmt.Sprint(f.Pass(t.Context(), false)), "rsync has ended with code", "File too large")
}

func TestAVolumeIsMeasured(t *testing.T) {
	f := newFolders(t)
	f.run(f.From, "head -c 1M /dev/urandom >file; sync file")
	full, fullErr := Measure(t.Context(), f.From)
	empty, emptyErr := Measure(t.Context(), f.To)
	expect.Must(t, errors.Join(fullErr, emptyErr))
	if full.Used-empty.Used < 1<<20 || full.Free == 0 || full.Disk != empty.Disk {
		t.Errorf("got %+v and %+v", full, empty)
	}
}
