package repo

import (
	"bufio"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/go-git/go-billy/v5/helper/mount"
	"github.com/go-git/go-billy/v5/helper/polyfill"
	"github.com/go-git/go-billy/v5/memfs"
	"github.com/go-git/go-billy/v5/osfs"
	"golang.org/x/sys/unix"

	"dodo/store"
	"dodo/store/util/errs"
)

//go:embed hook.sh
var hookScript []byte

//go:embed proc-receive.sh
var procReceiveScript []byte

func (rs *Repos) hookDir() string { return filepath.Join(rs.dir, ".hooks") }

func (rs *Repos) writeHooks() error {
	if err := store.MakeFolder(rs.hookDir()); err != nil {
		return err
	}
	hooks := map[string][]byte{"pre-receive": hookScript, "post-receive": hookScript, "proc-receive": procReceiveScript}
	for name, script := range hooks {
		if err := store.WriteFile(filepath.Join(rs.hookDir(), name), script, 0o700); err != nil {
			return err
		}
	}
	return nil
}

// Receiver decides on a push.
type Receiver interface {
	// Check runs before any ref has moved. An error refuses the whole push.
	Check(*Push) error
	// Received runs with the refs that did move.
	Received(*Push)
}

// ReceivePack serves a push.
func (r *Repo) ReceivePack(ctx context.Context, client Client, receiver Receiver) error {
	return r.receive(ctx, client, receiver, nil)
}

// receive runs git, whose hooks call back over two pipes. With moveBranches, git leaves the branches to that.
func (r *Repo) receive(ctx context.Context, client Client, receiver Receiver, moveBranches MoveBranches) error {
	// git skips a hook that it cannot run, and would then accept anything.
	if err := unix.Access(filepath.Join(r.repos.hookDir(), "pre-receive"), unix.X_OK); err != nil {
		return errs.Unavailable.Errorf("dodo cannot run its git hooks (%w)", err).
			Hint("its data folder must not be mounted noexec")
	}
	// git would sync loose objects one by one, which storePushed does side by side.
	cmd := r.command(ctx, "-c", "core.hooksPath="+r.repos.hookDir(), "-c", "receive.fsckObjects=true",
		"-c", "core.fsync=reference",
		"-c", "receive.autogc=false", "-c", "receive.advertisePushOptions=true", "receive-pack", ".")
	requests, hookOut, err := os.Pipe()
	if err != nil {
		return err
	}
	defer closeAll(requests, hookOut)
	hookIn, answers, err := os.Pipe()
	if err != nil {
		return err
	}
	defer closeAll(hookIn, answers)
	cmd.ExtraFiles = []*os.File{hookOut, hookIn}
	r.receiving.RLock()
	received := sync.OnceFunc(r.receiving.RUnlock)
	defer received()
	refused, shallow := make(chan error, 1), make(chan string, maxShallow)
	// This must be asked before the pack arrives, as go-git also finds the objects that git holds in quarantine.
	noteShallow := func(commit string) {
		if r.Lacks(commit) {
			shallow <- commit
		}
	}
	t, err := r.start(cmd, client, func(to io.Writer, from io.Reader) {
		if over, ok := errors.AsType[tooLarge](copyPush(to, from, r.limits, noteShallow)); ok {
			refused <- over
		}
	})
	if err != nil {
		return err
	}
	closeAll(hookOut, hookIn)
	// accepted are the refs whose objects have been stored, and moved those that git has then reported.
	var accepted, moved []RefUpdate
	var checked *Push
	var unsynced error
	for lines := bufio.NewScanner(requests); lines.Scan(); {
		hook := lines.Text()
		push := r.readPush(lines)
		push.Remote = remote{answers}
		for len(shallow) > 0 {
			push.shallow = append(push.shallow, <-shallow)
		}
		verdict := "accept"
		switch hook {
		case "post-receive":
			moved, unsynced = push.Refs, r.syncRefs(push.Refs)
			if push.dropsCommits() {
				r.SuspectGarbage()
			}
			received()
			receiver.Received(push)
		case "proc-receive":
			reportBranches(answers, checked, moveBranches(checked))
		default:
			if err := receiver.Check(push); err != nil {
				verdict = "refuse"
				break
			}
			accepted, checked = push.Refs, push
			verdict = r.admit(push)
		}
		_, _ = fmt.Fprintln(answers, verdict) // with no hook left, git has ended
	}
	closeAll(answers, requests)
	err = t.wait()
	if len(moved) < len(accepted) && !errors.Is(err, ErrRemoved) {
		r.SuspectGarbage()
		// git may have been cut off after it had moved them.
		unsynced = errors.Join(unsynced, r.syncRefs(accepted))
	}
	if unsynced != nil {
		return fmt.Errorf("the push may not be on the disk: %w", unsynced)
	}
	if len(refused) > 0 {
		return <-refused
	}
	// No hook has run. The client's git refuses by itself if it lacks the commit that it would replace.
	if len(shallow) > 0 {
		_, _ = fmt.Fprintf(client.Stderr, "warning: %v\n", ErrShallow) // the client may have left
	}
	return err
}

// admit readies the repository for git to move the refs of a push that has passed its check, and returns the verdict.
func (r *Repo) admit(push *Push) string {
	if err := r.storePushed(push); err != nil {
		// The client may have left.
		_, _ = fmt.Fprintf(push.Remote, "error: store the push: %v\nNothing was changed.", err)
		return "refuse"
	}
	r.unlockMain(push)
	return "accept"
}

// unlockMain removes git's lock on a main that a push moves. The receiver holds
// the Lock, so that file can only be left from a crash.
func (r *Repo) unlockMain(push *Push) {
	if _, ok := push.Main(); ok {
		_ = os.Remove(r.path(Main + ".lock")) // as a rule it is not there
	}
}

func (r *Repo) readPush(lines *bufio.Scanner) *Push {
	p := &Push{objects: r.objects()}
	unlessZero := func(hash string) string {
		if strings.Trim(hash, "0") == "" {
			return ""
		}
		return hash
	}
	for lines.Scan() {
		switch word, rest, _ := strings.Cut(lines.Text(), " "); word {
		case "end":
			return p
		case "detach":
			p.Detach = true
		case "preview":
			p.Preview = true
		case "option":
			p.OtherOption = true
		case "quarantine":
			p.quarantine = rest
			held := polyfill.New(mount.New(memfs.New(), "objects", osfs.New(rest)))
			p.objects.stores = append(p.objects.stores, openStorage(held))
		case "ref":
			parts := append(strings.SplitN(rest, " ", 3), "", "")
			p.Refs = append(p.Refs, RefUpdate{Old: unlessZero(parts[0]), New: unlessZero(parts[1]), Name: parts[2]})
		}
	}
	// A request that is cut off may hide a ref. This one has no valid name.
	p.Refs = append(p.Refs, RefUpdate{})
	return p
}

// remote marks whole lines as text for the hook to print.
type remote struct{ w io.Writer }

func (r remote) Write(p []byte) (int, error) {
	_, err := io.WriteString(r.w, ">"+strings.ReplaceAll(strings.TrimSuffix(string(p), "\n"), "\n", "\n>")+"\n")
	return len(p), err
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close() // a pipe has nothing to flush
	}
}
