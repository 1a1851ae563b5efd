// Package transfer runs sftp-server, rsync and scp on one volume, in a pod that has that volume and nothing else of
// its environment. They run as the volume's app does. The pod stays for a moment after its last use.
package transfer

import (
	"context"
	"crypto/rand"
	_ "embed"
	"fmt"
	"strings"
	"sync"
	"time"

	"dodo/deploy/kube"
	"dodo/deploy/manifest"
	"dodo/deploy/oneoff"
	"dodo/deploy/workload"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

const (
	// DefaultImage is Alpine with rsync and OpenSSH, as the makers of pv-migrate publish it.
	DefaultImage = "utkuozdemir/pv-migrate-sshd:v3.6.1"
	// Root is where the volume is in that pod.
	Root = "/volume"
	// SFTPServer is that program's path in the image.
	SFTPServer = "/usr/lib/ssh/sftp-server"

	// idleTime spares the next command of a script the start of a pod.
	idleTime = 30 * time.Second
)

var (
	//go:embed user.sh
	userScript string
	//go:embed run.sh
	runScript string
)

// Client has such pods in one cluster.
type Client struct {
	conn      *kube.Conn
	oneOffs   *oneoff.Client
	workloads *workload.Client

	mu   sync.Mutex
	pods map[podKey]*heldPod
}

// New returns a Client.
func New(conn *kube.Conn, oneOffs *oneoff.Client, workloads *workload.Client) *Client {
	return &Client{conn: conn, oneOffs: oneOffs, workloads: workloads, pods: map[podKey]*heldPod{}}
}

// Volume is one claim of an app.
type Volume struct {
	App, Claim string
	// Release tells how the app's pods mount it.
	Release *manifest.Manifest
	// Image has the programs, and Server is the ID of the dodo with which the pod ends.
	Image, Server string
}

type podKey struct {
	ns    kube.Namespace
	claim string
}

type heldPod struct {
	// turn is held by the one user who starts the pod, or looks at it. It guards request and name.
	turn    chan struct{}
	request oneoff.Request
	name    string
	// users and idle are guarded by the client's lock.
	users int
	idle  *time.Timer
}

// Program is a command with the paths that it works on, which are within the volume.
type Program struct {
	workload.Command
	Paths []string
	// Reads means that the paths may be patterns, and FollowsLinks that the program follows the links below them.
	Reads, FollowsLinks bool
}

// Run runs a program on a volume, and returns its exit code.
func (c *Client) Run(ctx context.Context, v Volume, p Program, progress kube.Progress) (int, error) {
	key := podKey{v.Release.Namespace, v.Claim}
	held := c.take(key)
	defer c.release(key, held)
	name, err := c.ensure(ctx, v, held, progress)
	if err != nil {
		return 0, err
	}
	script := []string{
		"sh", "-c", runScript, "sh", fmt.Sprint(p.Reads), fmt.Sprint(p.FollowsLinks), fmt.Sprint(len(p.Paths)),
	}
	p.Args = append(append(script, p.Paths...), p.Args...)
	return c.workloads.ExecIn(ctx, key.ns, name, filesContainer, p.Command)
}

func (c *Client) take(key podKey) *heldPod {
	c.mu.Lock()
	defer c.mu.Unlock()
	held := c.pods[key]
	if held == nil {
		held = &heldPod{turn: make(chan struct{}, 1)}
		c.pods[key] = held
	}
	if held.idle != nil {
		held.idle.Stop()
	}
	held.users++
	return held
}

func (c *Client) release(key podKey, held *heldPod) {
	c.mu.Lock()
	defer c.mu.Unlock()
	held.users--
	if held.users > 0 {
		return
	}
	held.idle = time.AfterFunc(idleTime, func() {
		c.mu.Lock()
		isIdle := held.users == 0 && c.pods[key] == held
		if isIdle {
			delete(c.pods, key)
		}
		c.mu.Unlock()
		if isIdle {
			c.remove(context.Background(), held)
		}
	})
}

// remove passes over an error, as the pod also ends by itself within a day, or at dodo's next start.
func (c *Client) remove(ctx context.Context, held *heldPod) {
	if held.request.Release != nil {
		_ = c.conn.BestEffort(context.WithoutCancel(ctx),
			func(ctx context.Context) error { return c.oneOffs.Remove(ctx, held.request) })
	}
	held.request, held.name = oneoff.Request{}, ""
}

// ensure returns the name of a volume's pod, which it starts if there is none.
func (c *Client) ensure(ctx context.Context, v Volume, held *heldPod, progress kube.Progress) (string, error) {
	select {
	case held.turn <- struct{}{}:
		defer func() { <-held.turn }()
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
	if held.name != "" && c.oneOffs.IsHeld(ctx, held.request) {
		return held.name, nil
	}
	c.remove(ctx, held)
	held.request = oneoff.Request{App: v.App, Release: v.Release, Mark: "files " + rand.Text()}
	name, err := c.start(ctx, v, held.request, progress)
	if err != nil {
		c.remove(ctx, held)
		return "", err
	}
	held.name = name
	return name, nil
}

func (c *Client) start(ctx context.Context, v Volume, req oneoff.Request, progress kube.Progress) (string, error) {
	user, err := c.findUser(ctx, v)
	if err != nil {
		return "", err
	}
	name, err := c.oneOffs.Hold(ctx, req, v.Server, podFor(v, user), progress)
	if err != nil {
		return "", err
	}
	var complaint text.Head
	code, err := c.workloads.ExecIn(ctx, v.Release.Namespace, name, filesContainer, workload.Command{
		Args: []string{"sh", "-c", userScript, "sh", user.id, strings.Join(user.groups, " ")}, Stderr: &complaint,
	})
	if err == nil && code != 0 {
		err = errs.Failed.Errorf("its pod cannot take the app's user: %s", text.FirstLine(string(complaint)))
	}
	return name, err
}
