// Package builder builds images with rootless BuildKit, in pods that are one environment's alone and end when they are
// idle. A build can take its builder over, so a builder has no credentials, and nothing that it says is trusted.
package builder

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/remotecommand"

	"dodo/deploy/apply"
	"dodo/deploy/kube"
	"dodo/deploy/object"
	"dodo/deploy/tenancy"
	"dodo/deploy/workload"
	"dodo/store"
	"dodo/store/util/errs"
)

const (
	// leaseSlack lets dodo end a build that is over its time, before the watchdog would.
	leaseSlack = 30 * time.Second
	// With less than these, BuildKit itself would fail.
	leastMemory, leastDisk = 128 << 20, 16 << 20
)

// Client starts the builders of one cluster.
type Client struct {
	conn      *kube.Conn
	tenancy   *tenancy.Client
	workloads *workload.Client
}

// New returns a Client.
func New(conn *kube.Conn, tenants *tenancy.Client, workloads *workload.Client) *Client {
	return &Client{conn: conn, tenancy: tenants, workloads: workloads}
}

// Spec describes one of an environment's builders.
type Spec struct {
	// Env is the environment's own namespace, and Name tells its builders apart. Each has a cache of its own.
	Env  kube.Namespace
	Name string
	// Quota has its defaults filled in.
	Quota       store.Quota
	Confinement store.Confinement
	// Idle is how long it stays after a build.
	Idle time.Duration
}

// label is apart from every app's, as no app's name has a dot.
func (s Spec) label() string { return s.Name + ".builder" }

// prefix starts the name of each pod that has the spec's limits.
func (s Spec) prefix() string { return s.Name + "-" + object.Digest(object.JSON(s))[:6] + "-" }

func (s Spec) timeLimit() time.Duration {
	limit, _ := time.ParseDuration(s.Quota.BuildTime) // it was checked when it was set
	return limit
}

// Builder is one that runs, and is reserved for one build. The caller sees that there is only one at a time.
type Builder struct {
	*Client
	spec Spec
	ns   kube.Namespace
	pod  string
	// seen is that pod as it last was.
	seen kube.Pod
	// results are the files that came with the end of the last build, by their paths in its image's folder.
	results map[string][]byte
}

// Reserve returns a builder, which it starts unless one is idle. The caller must Release it.
func (c *Client) Reserve(ctx context.Context, spec Spec, progress kube.Progress) (*Builder, error) {
	b := &Builder{Client: c, spec: spec, ns: spec.Env.ForBuilds()}
	pods, err := c.workloads.Pods(ctx, b.ns, spec.label())
	if err != nil {
		return nil, err
	}
	for _, pod := range pods {
		b.pod = pod.Name
		if pod.Ready && strings.HasPrefix(pod.Name, spec.prefix()) && b.lease(ctx, spec.timeLimit()+leaseSlack) == nil {
			return b, nil
		}
	}
	if err := b.start(ctx, progress); err != nil {
		ctx, cancel := kube.WithGrace(ctx)
		defer cancel()
		return nil, errors.Join(err, b.deleteJobs(ctx))
	}
	return b, nil
}

func (b *Builder) start(ctx context.Context, progress kube.Progress) error {
	progress("starting the builder", false)
	if err := b.tenancy.PrepareBuilds(ctx, b.spec.Env, progress); err != nil {
		return err
	}
	size, err := b.sizeWithinQuota(ctx)
	if err != nil {
		return err
	}
	if err := b.stop(ctx); err != nil {
		return err
	}
	name := b.spec.prefix() + strings.ToLower(rand.Text()[:5])
	objects := []any{job(name, b.spec, size)}
	_, err = b.conn.Admin.Core.PersistentVolumeClaims(b.ns.Name()).Get(ctx, b.spec.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		objects = append(objects, cacheClaim(b.spec, size))
	} else if err != nil {
		return err
	}
	applier := apply.AsAdmin(b.conn, b.ns, b.spec.label())
	applier.Patches.Confinement = b.spec.Confinement
	if _, err := applier.Apply(ctx, object.FromConfigs(objects...)); err != nil {
		return err
	}
	return b.awaitStart(ctx, name, progress)
}

func (b *Builder) awaitStart(ctx context.Context, job string, progress kube.Progress) error {
	isNew := func(s *kube.Summary) bool { return strings.HasPrefix(s.Name, job+"-") }
	pod, err := b.workloads.AwaitStart(ctx, b.ns, b.spec.label(), isNew, func(note string, stuck bool) {
		if stuck {
			progress("the builder: "+note, true)
		}
	})
	if pod.State == corev1.PodReasonUnschedulable {
		// Its cache may be on a node that is gone.
		return errors.Join(err, b.dropCache(context.WithoutCancel(ctx)))
	}
	if errors.Is(err, workload.ErrPodGone) {
		return errBuilderGone
	}
	if err != nil {
		return err
	}
	b.pod = pod.Name
	if err := b.awaitContainers(ctx, func(c kube.Container) bool { return c.Started }); err != nil {
		return err
	}
	if err := b.lease(ctx, b.spec.timeLimit()+leaseSlack); err != nil {
		return b.whyEnded(ctx)
	}
	return nil
}

// size is what a builder may use, in bytes.
type size struct{ memory, disk int64 }

// sizeWithinQuota gives a builder its limits, or as much as the environment's apps leave.
func (b *Builder) sizeWithinQuota(ctx context.Context) (size, error) {
	quota := b.spec.Quota
	room, err := b.tenancy.Room(ctx, b.spec.Env, quota)
	if err != nil {
		return size{}, err
	}
	for _, share := range []struct {
		flag       string
		left, need int64
	}{{"memory", room.Memory, leastMemory}, {"storage", room.Storage, leastDisk}, {"pods", room.Pods, 1}} {
		if share.left < share.need {
			return size{}, errs.Limit.Errorf("the environment's apps leave no %s for a build in its quota", share.flag).
				Hint("stop an app, or ask a server admin for more: ssh dodo env set %s --%s AMOUNT",
					b.ns.Env, share.flag)
		}
	}
	return size{
		memory: min(tenancy.Bytes(quota.BuildMemory), room.Memory),
		disk:   min(tenancy.Bytes(quota.BuildDisk), room.Storage),
	}, nil
}

// lease ends any build that still runs, and has the watchdog end the builder after a time.
func (b *Builder) lease(ctx context.Context, d time.Duration) error {
	const script = `killall -9 buildctl tar 2>/dev/null
echo $(($(date +%s) + $1)) >/tmp/next && mv /tmp/next /tmp/until && pidof rootlesskit`
	args := []string{"sh", "-c", script, "sh", fmt.Sprint(int(d.Seconds()))}
	return b.conn.Exec(ctx, b.ns, b.pod, watchdogContainer, args, remotecommand.StreamOptions{Stdout: io.Discard})
}

// Release ends the build, if it still runs, and leaves the builder idle. It works for a moment after ctx has ended.
func (b *Builder) Release(ctx context.Context) {
	ctx, cancel := kube.WithGrace(ctx)
	defer cancel()
	_ = b.lease(ctx, b.spec.Idle) // one that is gone needs none, and any other ends with its last lease
}

func (b *Builder) deleteJobs(ctx context.Context) error {
	options := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	return b.conn.Admin.Dynamic.Resource(kube.JobResource).Namespace(b.ns.Name()).
		DeleteCollection(ctx, options, kube.OfApp(b.spec.label()))
}

// stop returns once no pod has the cache.
func (b *Builder) stop(ctx context.Context) error {
	if err := b.deleteJobs(ctx); err != nil {
		return err
	}
	return b.conn.AwaitPods(ctx, b.ns, b.spec.label(), func(pods []*kube.Summary) (bool, error) {
		return !slices.ContainsFunc(pods, func(s *kube.Summary) bool { return !s.Finished && !s.Pod.NodeLost }), nil
	})
}

func (b *Builder) dropCache(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	claim := store.Object{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: b.ns.Name(), Name: b.spec.Name}
	if err := errors.Join(b.deleteJobs(ctx), apply.AsAdmin(b.conn, b.ns, "").Delete(ctx, claim)); err != nil {
		return err
	}
	return b.conn.AwaitGone(ctx, claim, nil)
}
