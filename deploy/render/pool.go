package render

import (
	"context"
	"encoding/gob"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

const (
	// The largest public charts render in about two seconds.
	timeLimit = 20 * time.Second
	// idleLimit keeps a child warm between one person's commands.
	idleLimit = time.Minute
)

// Pool is a few child processes that render charts.
type Pool struct {
	slots     chan struct{}
	timeLimit time.Duration

	mu     sync.Mutex
	idle   []*child
	busy   map[string]*share // by namespace
	closed bool
}

// share is a namespace's part of the pool: all slots but one.
type share struct {
	slots chan struct{}
	users int
}

// NewPool returns a pool that has no children yet.
func NewPool() *Pool {
	size := min(max(runtime.NumCPU()+1, 3), 8)
	return &Pool{slots: make(chan struct{}, size), timeLimit: timeLimit, busy: map[string]*share{}}
}

// Render renders a chart. A fault of the chart or its values is an *Error.
func (p *Pool) Render(ctx context.Context, req Request) (*Result, error) {
	own, leave := p.share(req.Namespace)
	defer leave()
	for _, slots := range []chan struct{}{own, p.slots} {
		select {
		case slots <- struct{}{}:
			defer func() { <-slots }()
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	c, err := p.take()
	if err != nil {
		return nil, fmt.Errorf("start a process to render the chart: %w", err)
	}
	tooSlow := overLimit("the chart did not render within the limit of %s", p.timeLimit)
	ctx, cancel := context.WithTimeoutCause(ctx, p.timeLimit, tooSlow)
	defer cancel()
	resp, err := c.ask(ctx, req)
	if err != nil {
		return nil, err
	}
	p.put(c)
	if resp.Error != nil {
		return nil, resp.Error
	}
	return resp.Result, nil
}

// Warm starts a child if none is idle, for a render that is about to come.
func (p *Pool) Warm() {
	c, err := p.take()
	if err != nil {
		return // the render reports it
	}
	p.put(c)
}

// Close ends the idle children. Busy ones end with their requests.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.idle {
		c.kill()
	}
	p.idle, p.closed = nil, true
}

func (p *Pool) share(namespace string) (slots chan struct{}, leave func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.busy[namespace]
	if s == nil {
		s = &share{slots: make(chan struct{}, cap(p.slots)-1)}
		p.busy[namespace] = s
	}
	s.users++
	return s.slots, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		s.users--
		if s.users == 0 {
			delete(p.busy, namespace)
		}
	}
}

func (p *Pool) take() (*child, error) {
	p.mu.Lock()
	for len(p.idle) > 0 {
		c := p.idle[len(p.idle)-1]
		p.idle = p.idle[:len(p.idle)-1]
		c.retire.Stop()
		select {
		case <-c.exited:
		default:
			p.mu.Unlock()
			return c, nil
		}
	}
	p.mu.Unlock()
	return startChild()
}

func (p *Pool) put(c *child) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || len(p.idle) >= cap(p.slots) {
		c.kill()
		return
	}
	p.idle = append(p.idle, c)
	c.retire = time.AfterFunc(idleLimit, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if i := slices.Index(p.idle, c); i >= 0 {
			p.idle = slices.Delete(p.idle, i, i+1)
			c.kill()
		}
	})
}

type child struct {
	cmd    *exec.Cmd
	in     *gob.Encoder
	out    *gob.Decoder
	stderr text.Head
	exited chan struct{}
	retire *time.Timer
}

func startChild() (*child, error) {
	// This name still means the running program after an upgrade replaces its file.
	self := "/proc/self/exe"
	if _, err := os.Stat(self); err != nil {
		self, err = os.Executable()
		if err != nil {
			return nil, err
		}
	}
	c := &child{cmd: exec.Command(self, ChildCommand), exited: make(chan struct{})}
	c.cmd.Args[0] = "dodo"
	// Every thread's stack counts toward the memory limit.
	c.cmd.Env, c.cmd.Stderr = []string{"GOMAXPROCS=2"}, &c.stderr
	// Ctrl-C in the server's terminal is for the server.
	c.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stdin, err := c.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := c.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := c.cmd.Start(); err != nil {
		return nil, err
	}
	c.in, c.out = gob.NewEncoder(stdin), gob.NewDecoder(stdout)
	go func() {
		_ = c.cmd.Wait() // ask reads the outcome from ProcessState
		close(c.exited)
	}()
	return c, nil
}

func (c *child) kill() { _ = c.cmd.Process.Kill() }

func (c *child) exchange(req Request) (resp response, err error) {
	if err := c.in.Encode(req); err != nil {
		return resp, err
	}
	err = c.out.Decode(&resp)
	return resp, err
}

// ask returns an error only once the child is dead.
func (c *child) ask(ctx context.Context, req Request) (response, error) {
	spare := context.AfterFunc(ctx, c.kill)
	resp, err := c.exchange(req)
	spared := spare()
	if spared && err == nil {
		return resp, nil
	}
	c.kill()
	<-c.exited
	switch words := string(c.stderr); {
	case ctx.Err() != nil:
		return resp, context.Cause(ctx)
	case strings.Contains(words, "memory") || strings.Contains(words, "stack"):
		return resp, overLimit("the chart needs more than the limit of %d MiB of memory to render", memoryLimit>>20)
	}
	return resp, errs.Internal.Errorf("the process that rendered the chart ended: %s", c.cmd.ProcessState)
}
