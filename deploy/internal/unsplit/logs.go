package unsplit

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Target narrows an app to one of its pods or containers. Both may be left out.
type Target struct{ Pod, Container string }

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

// ErrNoPods means that an app has nothing running.
var ErrNoPods = errors.New("it has no running pod")

// containerRun is one run of a container, which has a log of its own.
type containerRun struct {
	pod, container string
	run            int
}

type source struct {
	containerRun
	running bool
	// problem is its pod's.
	problem string
}

// sources lists the containers that have started, the app's main one first.
func (c *Cluster) sources(ctx context.Context, space Space, app string, t Target) (list []source, err error) {
	pods, err := c.Pods(ctx, space, app)
	// The main workload of a chart is named after the release, and the others add to that.
	slices.SortStableFunc(pods, func(a, b Pod) int {
		return cmp.Or(cmp.Compare(a.rank(), b.rank()), cmp.Compare(strings.Count(a.Name, "-"), strings.Count(b.Name, "-")))
	})
	var all []string
	for _, pod := range pods {
		for _, container := range pod.containers {
			all = append(all, pod.Name+" "+container.name)
			if strings.HasPrefix(pod.Name, t.Pod) && (t.Container == container.name || t.Container == "" && container.shown) && container.started {
				list = append(list, source{containerRun{pod.Name, container.name, container.restarts}, container.running, pod.Problem})
			}
		}
	}
	switch {
	case err != nil || len(list) > 0:
		return list, err
	case t != Target{} && len(all) > 0:
		return nil, fmt.Errorf("no started container fits; its pods and containers are: %s", strings.Join(all, ", "))
	}
	return nil, ErrNoPods
}

// Logs calls show with each line, one at a time. When following, it takes up
// new pods and restarted containers as they come.
func (c *Cluster) Logs(ctx context.Context, space Space, app string, opts LogOptions, show func(LogLine)) error {
	if !opts.Follow || opts.Previous {
		sources, err := c.sources(ctx, space, app, opts.Target)
		if opts.Previous && err == nil {
			if sources = slices.DeleteFunc(sources, func(s source) bool { return s.run == 0 }); len(sources) == 0 {
				return errors.New("no container has restarted, so there is no previous log; leave out --previous")
			}
		}
		for i := 0; i < len(sources) && err == nil; i++ {
			err = c.copyLog(ctx, space, sources[i], opts, len(sources) > 1, show)
		}
		return err
	}
	changes, stop := c.Changes(space, app)
	defer stop()
	var streams sync.WaitGroup
	defer streams.Wait()
	var showing sync.Mutex
	for begun := map[containerRun]bool{}; ; opts.Tail = -1 {
		sources, _ := c.sources(ctx, space, app, opts.Target) // pods may yet come
		for _, s := range slices.DeleteFunc(slices.Clone(sources), func(s source) bool { return begun[s.containerRun] }) {
			begun[s.containerRun] = true
			opts := opts
			streams.Go(func() {
				_ = c.copyLog(ctx, space, s, opts, len(sources) > 1, func(line LogLine) { // it ends with its container
					showing.Lock()
					defer showing.Unlock()
					show(line)
				})
			})
		}
		select {
		case <-changes:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (c *Cluster) copyLog(ctx context.Context, space Space, s source, opts LogOptions, several bool, show func(LogLine)) error {
	request := &corev1.PodLogOptions{Container: s.container, Follow: opts.Follow && !opts.Previous, Previous: opts.Previous, Timestamps: opts.Timestamps}
	if !opts.Since.IsZero() {
		request.SinceTime = &metav1.Time{Time: opts.Since}
	}
	if opts.Tail >= 0 {
		request.TailLines = new(int64(opts.Tail))
	}
	body, err := c.admin.core.Pods(space.Namespace()).GetLogs(s.pod, request).Stream(ctx)
	if err != nil {
		return fmt.Errorf("pod %s: %w", s.pod, err)
	}
	defer func() { _ = body.Close() }()
	// A line longer than the buffer comes in pieces, so memory stays bounded.
	lines := bufio.NewReaderSize(body, 64<<10)
	next, continued := LogLine{Pod: s.pod, Container: s.container, Several: several}, false
	for {
		line, cut, err := lines.ReadLine()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		next.Line = string(line)
		if opts.Timestamps && !continued {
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
