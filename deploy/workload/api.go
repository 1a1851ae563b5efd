package workload

import (
	"context"
	"dodo/deploy/internal/unsplit"
	"dodo/deploy/kube"
	"dodo/store"
)

// Health is how an installed app is doing.
type Health = unsplit.Health

// Event is something that Kubernetes has said about an app.
type Event = unsplit.Event

// Target narrows an app to one of its pods or containers. Both may be left out.
type Target = unsplit.Target

// LogOptions say which lines to show.
type LogOptions = unsplit.LogOptions

// LogLine is one line of a container's log.
type LogLine = unsplit.LogLine

// Command is a program to run in a container.
type Command = unsplit.Command

// ErrNoPods means that an app has nothing running.
var ErrNoPods = unsplit.ErrNoPods

// ErrCrashed means that the container for a command is between two of its crashes.
var ErrCrashed = unsplit.ErrCrashed

type Client struct {
	Unsplit *unsplit.Cluster
}

// Pods returns an app's pods or, with no app, all those of the space.
func (c *Client) Pods(ctx context.Context, space kube.Namespace, app string) ([]kube.Pod, error) {
	return c.Unsplit.Pods(ctx, space, app)
}

// Health reads an app's state from the watches. release is what Install returned.
func (c *Client) Health(ctx context.Context, space kube.Namespace, app string, release []store.Object) (h Health, err error) {
	return c.Unsplit.Health(ctx, space, app, release)
}

// Events returns the latest events of an app's objects and pods, oldest first.
func (c *Client) Events(ctx context.Context, space kube.Namespace, app string, release []store.Object) ([]Event, error) {
	return c.Unsplit.Events(ctx, space, app, release)
}

// Failures lists those of an app's pods, and of its CronJobs whose latest run has failed, oldest first.
func (c *Client) Failures(ctx context.Context, space kube.Namespace, app string, release []store.Object) ([]kube.Failure, error) {
	return c.Unsplit.Failures(ctx, space, app, release)
}

// Logs calls show with each line, one at a time. When following, it takes up
// new pods and restarted containers as they come.
func (c *Client) Logs(ctx context.Context, space kube.Namespace, app string, opts LogOptions, show func(LogLine)) error {
	return c.Unsplit.Logs(ctx, space, app, opts, show)
}

// Exec runs a command in an app's main container, or in the target, and returns its exit code.
func (c *Client) Exec(ctx context.Context, space kube.Namespace, app string, t Target, cmd Command) (int, error) {
	return c.Unsplit.Exec(ctx, space, app, t, cmd)
}

// Restart replaces an app's pods, and waits until the new ones are ready. A
// second call with the same mark only waits.
func (c *Client) Restart(ctx context.Context, space kube.Namespace, app, mark string, release []store.Object, progress kube.Progress) error {
	return c.Unsplit.Restart(ctx, space, app, mark, release, progress)
}

// AwaitStopped waits until none of an app's pods runs.
func (c *Client) AwaitStopped(ctx context.Context, space kube.Namespace, app string, progress kube.Progress) error {
	return c.Unsplit.AwaitStopped(ctx, space, app, progress)
}
