package workload

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"dodo/deploy/kube"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// LogOptions say which lines to show.
type LogOptions struct {
	Target
	Follow, Previous bool
	// Tail is the number of lines from the end of each log; below zero is all.
	Tail int
	// Since, unless it is zero, leaves out older lines. Timestamps gives each its Time.
	Since      time.Time
	Timestamps bool
}

// LogLine is one line of a container's log.
type LogLine struct {
	Pod       string    `json:"pod"`
	Container string    `json:"container"`
	Line      string    `json:"line"`
	Time      time.Time `json:"time,omitzero"`
	// Several means that the lines come from more than one container.
	Several bool `json:"-"`
}

// ErrNoPrevious means that an app's pods have only their first run.
var ErrNoPrevious error = errs.NotFound.Errorf("no container has restarted, so there is no previous log").
	Hint("leave out --previous")

// Logs calls show with each line, one at a time. When following, it takes up
// new pods and restarted containers as they come.
func (c *Client) Logs(ctx context.Context, ns kube.Namespace, app string, opts LogOptions, show func(LogLine)) error {
	if opts.Follow && !opts.Previous {
		return c.followLogs(ctx, ns, app, opts, show)
	}
	sources, err := c.containers(ctx, ns, app, opts.Target)
	if err != nil {
		return err
	}
	if opts.Previous {
		sources = slices.DeleteFunc(sources, func(s container) bool { return s.run == 0 })
		if len(sources) == 0 {
			return ErrNoPrevious
		}
	}
	for _, source := range sources {
		if err := c.copyLog(ctx, ns, source, opts, len(sources) > 1, show); err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) followLogs(
	ctx context.Context, ns kube.Namespace, app string, opts LogOptions, show func(LogLine),
) error {
	changes, stop := c.conn.Watches.Subscribe(ns, app)
	defer stop()
	var streams sync.WaitGroup
	defer streams.Wait()
	var showing sync.Mutex
	showInTurn := func(line LogLine) {
		showing.Lock()
		defer showing.Unlock()
		show(line)
	}
	begun := map[containerRun]bool{}
	for {
		sources, _ := c.containers(ctx, ns, app, opts.Target) // pods may yet come
		for _, source := range sources {
			if begun[source.containerRun] {
				continue
			}
			begun[source.containerRun] = true
			opts := opts
			streams.Go(func() {
				_ = c.copyLog(ctx, ns, source, opts, len(sources) > 1, showInTurn) // it ends with its container
			})
		}
		select {
		case <-changes:
			opts.Tail = -1 // a container that comes later is shown from its start
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (c *Client) copyLog(
	ctx context.Context, ns kube.Namespace, source container, opts LogOptions, several bool, show func(LogLine),
) error {
	request := &corev1.PodLogOptions{
		Container:  source.container,
		Follow:     opts.Follow && !opts.Previous,
		Previous:   opts.Previous,
		Timestamps: opts.Timestamps,
	}
	if !opts.Since.IsZero() {
		request.SinceTime = &metav1.Time{Time: opts.Since}
	}
	if opts.Tail >= 0 {
		request.TailLines = new(int64(opts.Tail))
	}
	body, err := c.conn.Admin.Core.Pods(ns.Name()).GetLogs(source.pod, request).Stream(ctx)
	if err != nil {
		return fmt.Errorf("pod %s: %w", source.pod, err)
	}
	defer func() { _ = body.Close() }()
	return readLog(body, LogLine{Pod: source.pod, Container: source.container, Several: several}, opts.Timestamps, show)
}

// readLog shows each line of a log as next, with its text and time filled in.
func readLog(log io.Reader, next LogLine, timestamps bool, show func(LogLine)) error {
	// A line longer than the buffer comes in pieces, so memory stays bounded.
	lines := bufio.NewReaderSize(log, 64<<10)
	continued := false
	for {
		line, cut, err := lines.ReadLine()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		next.Line = string(line)
		if timestamps && !continued {
			stamp, rest, _ := strings.Cut(next.Line, " ")
			// The kubelet's own complaints have no time.
			if at, err := time.Parse(time.RFC3339Nano, stamp); err == nil {
				next.Time, next.Line = at.UTC(), rest
			}
		}
		continued = cut
		show(next)
	}
}

// FailureLog returns the end of the log of a pod's LastFailure, with the time of each line.
func (c *Client) FailureLog(ctx context.Context, ns kube.Namespace, p kube.Pod, lines int) (log []LogLine, err error) {
	source := container{containerRun: containerRun{pod: p.Name, container: p.LastFailure.Container}}
	hasEnded := slices.ContainsFunc(p.Containers, func(c kube.Container) bool {
		return c.Name == source.container && c.Ended != nil
	})
	opts := LogOptions{Previous: !hasEnded, Tail: lines, Timestamps: true}
	err = c.copyLog(ctx, ns, source, opts, false, func(line LogLine) {
		line.Line = text.Shorten(line.Line, maxKeptLine)
		log = append(log[max(len(log)-lines+1, 0):], line)
	})
	if len(log) > 0 && lostLog.MatchString(log[0].Line) {
		return nil, errs.NotFound.Errorf("the log is gone")
	}
	return log, err
}

const maxKeptLine = 500

const crashLogTimeout = 2 * time.Second

// lostLog is what the kubelet sends, as if it were the log, for one that it has just removed.
var lostLog = regexp.MustCompile(
	`^(unable to retrieve container logs|failed to try resolving symlinks in path|failed to open log file)`)

// quotedLines is how many lines of a log a message has, as a rule.
const quotedLines = 8

// crashLog returns the end of a crashed container's log, indented, on lines of its own; or nothing.
func crashLog(ctx context.Context, pods corev1client.PodInterface, p *kube.Pod, lines int64) string {
	if p.Crashed == "" {
		return ""
	}
	return lastLines(ctx, pods, p.Name, p.Crashed, p.CrashedBefore, lines)
}

// lastLines is that for any container. With previous, it tries the run before the current one first.
func lastLines(
	ctx context.Context, pods corev1client.PodInterface, pod, container string, previous bool, lines int64,
) string {
	ctx, cancel := context.WithTimeout(ctx, crashLogTimeout)
	defer cancel()
	for _, previous := range []bool{previous, !previous} {
		log, err := pods.GetLogs(pod, &corev1.PodLogOptions{
			Container: container, Previous: previous, TailLines: &lines, LimitBytes: new(lines * 250),
		}).DoRaw(ctx)
		tail := strings.TrimRight(string(log), "\n")
		if err == nil && tail != "" && !lostLog.MatchString(tail) {
			return text.QuoteLog(tail)
		}
	}
	return ""
}

// Explain returns a pod's problem with the end of its log, as the end of a message; or nothing.
func (c *Client) Explain(ctx context.Context, s *kube.Summary) string {
	if s.Pod.Problem == "" {
		return ""
	}
	return ": " + text.Line(s.Pod.Problem) + crashLog(ctx, c.conn.Admin.Core.Pods(s.Namespace), s.Pod, quotedLines)
}
