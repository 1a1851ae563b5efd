// Package oneoff runs a command in a new pod that is like those of an app, and gets none of its traffic. That is how
// release commands and `app exec --one-off` run.
package oneoff

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8slabels "k8s.io/apimachinery/pkg/labels"

	"dodo/deploy/apply"
	"dodo/deploy/kube"
	"dodo/deploy/manifest"
	"dodo/deploy/object"
	"dodo/deploy/volume"
	"dodo/deploy/workload"
	"dodo/store"
	"dodo/store/util/errs"
)

const (
	// runLabel ties the copies of Secrets and ConfigMaps to their pod.
	runLabel = "dodo/one-off"
	// sessionLabel names the dodo that a pod ends with, as its user's connection does.
	sessionLabel = "dodo/session-of"
	maxLife      = 24 * time.Hour
)

// Client runs such pods in one cluster.
type Client struct {
	conn      *kube.Conn
	workloads *workload.Client
	volumes   *volume.Client
}

// New returns a Client.
func New(conn *kube.Conn, workloads *workload.Client, volumes *volume.Client) *Client {
	return &Client{conn: conn, workloads: workloads, volumes: volumes}
}

// Request describes a pod.
type Request struct {
	App string
	// Release has the workload to copy: that of Process or, with none, the main one.
	Release *manifest.Manifest
	Process string
	// Unreleased means that the cluster may lack the release's Secrets and claims.
	Unreleased bool
	Patches    store.Patches
	// Mark tells the pod from the app's others.
	Mark string
}

// appLabel is apart from every app's, as no app's name has a dot.
func appLabel(app string) string { return app + ".one-off" }

func (r Request) name() string { return r.Release.Namespace.OwnName(r.App, "one-off "+r.Mark) }

func (r Request) isPod(s *kube.Summary) bool { return s.Name == r.name() }

// Run runs a command as the pod's own, and follows it to its end. The pod stays until Remove, so a second call only
// follows it again.
func (c *Client) Run(ctx context.Context, req Request, command []string, f workload.Follower) (workload.Exit, error) {
	if err := c.start(ctx, req, command, nil); err != nil {
		return workload.Exit{}, err
	}
	return c.workloads.Follow(ctx, req.Release.Namespace, appLabel(req.App), req.isPod, f)
}

// Exec runs a command with its streams, and returns its exit code. The pod ends with it, or with the dodo of that ID.
func (c *Client) Exec(
	ctx context.Context, req Request, server string, cmd workload.Command, progress kube.Progress,
) (code int, err error) {
	ns, labels := req.Release.Namespace, map[string]string{sessionLabel: server}
	defer func() {
		ctx, cancel := kube.WithGrace(ctx)
		defer cancel()
		err = errors.Join(err, c.Remove(ctx, req))
	}()
	// Whatever a pod's own command prints before somebody attaches is lost, so the pod only waits.
	if err := c.start(ctx, req, []string{"sleep", fmt.Sprint(maxLife.Seconds())}, labels); err != nil {
		return 0, err
	}
	pod, err := c.workloads.AwaitStart(ctx, ns, appLabel(req.App), req.isPod, progress)
	if err != nil {
		return 0, err
	}
	if len(pod.Containers) > 0 && pod.Containers[0].Running {
		return c.workloads.ExecIn(ctx, ns, pod.Name, pod.Containers[0].Name, cmd)
	}
	progress("the image has no sleep program, so the command gets no input, and its two outputs come as one", true)
	if err := c.Remove(ctx, req); err != nil {
		return 0, err
	}
	req.Mark += " alone"
	if err := c.start(ctx, req, cmd.Args, labels); err != nil {
		return 0, err
	}
	show := func(line string) { _, _ = fmt.Fprintln(cmd.Stdout, line) } // the client may have left
	exit, err := c.workloads.Follow(ctx, ns, appLabel(req.App), req.isPod, workload.Follower{
		Progress: progress, Print: show,
	})
	if exit.Code == cannotStart {
		return 0, errs.Invalid.Errorf("%s", exit.Problem)
	}
	return exit.Code, err
}

// Hold starts a pod of the caller's own making for an app, and returns its name once it runs. It stays until Remove,
// or goes with the dodo of that ID.
func (c *Client) Hold(
	ctx context.Context, req Request, server string, pod *corev1.Pod, progress kube.Progress,
) (string, error) {
	ns := req.Release.Namespace
	pod.Name, pod.Spec.ActiveDeadlineSeconds = req.name(), new(int64(maxLife.Seconds()))
	pod.Labels = k8slabels.Merge(pod.Labels, k8slabels.Set{sessionLabel: server, runLabel: req.name()})
	if _, err := apply.AsAdmin(c.conn, ns, appLabel(req.App)).Apply(ctx, object.FromConfigs(pod)); err != nil {
		return "", err
	}
	started, err := c.workloads.AwaitStart(ctx, ns, appLabel(req.App), req.isPod, progress)
	if err == nil && started.Finished {
		err = errs.Failed.Errorf("its pod has ended: %s", started.Problem)
	}
	return pod.Name, err
}

// IsHeld reports whether the pod of Hold still runs.
func (c *Client) IsHeld(ctx context.Context, req Request) bool {
	pods, err := c.conn.Pods(ctx, req.Release.Namespace, appLabel(req.App))
	return err == nil && slices.ContainsFunc(pods, func(s *kube.Summary) bool {
		return req.isPod(s) && !s.Finished && !s.Pod.NodeLost && s.DeletionTimestamp == nil
	})
}

// cannotStart is the exit code that Kubernetes gives a container whose program is not there.
const cannotStart = 128

// start makes the pod, unless it is there.
func (c *Client) start(ctx context.Context, req Request, command []string, labels map[string]string) error {
	ns := req.Release.Namespace
	_, err := c.conn.Admin.Core.Pods(ns.Name()).Get(ctx, req.name(), metav1.GetOptions{})
	if !apierrors.IsNotFound(err) {
		return err
	}
	pod, err := podFor(req, command)
	if err != nil {
		return err
	}
	return c.apply(ctx, req, pod, labels)
}

func (c *Client) apply(ctx context.Context, req Request, pod *corev1.Pod, labels map[string]string) error {
	objects := object.FromConfigs(pod)
	if req.Unreleased {
		if err := c.volumes.ClaimAll(ctx, req.Release, req.App); err != nil {
			return err
		}
		copies := copySettings(req, &pod.Spec)
		objects = append(object.FromConfigs(pod), copies...)
	}
	for _, obj := range objects {
		obj.SetLabels(k8slabels.Merge(k8slabels.Merge(obj.GetLabels(), labels), k8slabels.Set{runLabel: req.name()}))
	}
	applier := apply.AsAdmin(c.conn, req.Release.Namespace, appLabel(req.App))
	applier.Patches = req.Patches
	_, err := applier.Apply(ctx, objects)
	return err
}

// Remove deletes the pod of a request, and does not wait for it.
func (c *Client) Remove(ctx context.Context, req Request) error {
	return c.remove(ctx, req.Release.Namespace.Name(), metav1.ListOptions{LabelSelector: runLabel + "=" + req.name()})
}

// RemoveAll deletes all of an app's, which would keep its volumes from being deleted.
func (c *Client) RemoveAll(ctx context.Context, ns kube.Namespace, app string) error {
	return c.remove(ctx, ns.Name(), kube.OfApp(appLabel(app)))
}

// RemoveOrphans deletes the pods of Exec that a dodo has left as it ended, before a time.
func (c *Client) RemoveOrphans(ctx context.Context, server string, before time.Time) error {
	pods, err := c.conn.Admin.Core.Pods(corev1.NamespaceAll).
		List(ctx, metav1.ListOptions{LabelSelector: sessionLabel + "=" + server})
	if err != nil {
		return err
	}
	for _, pod := range pods.Items {
		if !pod.CreationTimestamp.Time.Before(before) {
			continue
		}
		ofRun := metav1.ListOptions{LabelSelector: runLabel + "=" + pod.Name}
		if err := c.remove(ctx, pod.Namespace, ofRun); err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) remove(ctx context.Context, namespace string, chosen metav1.ListOptions) error {
	core := c.conn.Admin.Core
	return errors.Join(
		core.Pods(namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, chosen),
		core.Secrets(namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, chosen),
		core.ConfigMaps(namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, chosen))
}
