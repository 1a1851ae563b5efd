package oneoff

import (
	"context"
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"dodo/deploy/kube"
	"dodo/deploy/workload"
	"dodo/store"
	"dodo/store/util/errs"
)

// Mount is where a container has a claim, or a folder of one.
type Mount struct{ Claim, Folder string }

// Mounts returns the claims of a request's main container, by their paths there.
func Mounts(req Request) (map[string]Mount, error) {
	pod, err := copyPod(req)
	if err != nil {
		return nil, err
	}
	mounts := map[string]Mount{}
	for _, mount := range pod.Spec.Containers[0].VolumeMounts {
		if claim := claimOf(&pod.Spec, mount); claim != "" {
			mounts[path.Clean(mount.MountPath)] = Mount{claim, mount.SubPath}
		}
	}
	return mounts, nil
}

func claimOf(pod *corev1.PodSpec, mount corev1.VolumeMount) string {
	for _, v := range pod.Volumes {
		if v.Name == mount.Name && v.PersistentVolumeClaim != nil {
			return v.PersistentVolumeClaim.ClaimName
		}
	}
	return ""
}

// StandIn is an app's own program, run on a folder within each of some claims in place of their whole content.
type StandIn struct {
	Request
	Claims []string
	Folder string
}

// StartStandIn returns once it is ready. No Service leads to it. The caller must call StopStandIn.
func (c *Client) StartStandIn(ctx context.Context, in StandIn, progress kube.Progress) error {
	pod, err := standInPod(in)
	if err != nil {
		return err
	}
	if err := c.apply(ctx, in.Request, pod, nil); err != nil {
		return err
	}
	return c.conn.AwaitPods(ctx, in.Release.Namespace, appLabel(in.App), func(pods []*kube.Summary) (bool, error) {
		i := slices.IndexFunc(pods, in.isPod)
		switch {
		case i < 0:
			return false, nil
		case pods[i].Finished:
			return false, errs.JobFailed.Errorf("the pod that is to load the dump has ended%s",
				c.workloads.Explain(ctx, pods[i]))
		}
		progress("waiting for the pod that is to load the dump"+c.workloads.Explain(ctx, pods[i]), pods[i].Pod.Down)
		return pods[i].Pod.Ready, nil
	})
}

// ExecInStandIn runs a command there, and returns its exit code.
func (c *Client) ExecInStandIn(ctx context.Context, in StandIn, cmd workload.Command) (int, error) {
	return c.workloads.ExecIn(ctx, in.Release.Namespace, in.name(), "", cmd) // it has only one container
}

// StopStandIn returns once its program has shut down.
func (c *Client) StopStandIn(ctx context.Context, req Request) error {
	if err := c.Remove(ctx, req); err != nil {
		return err
	}
	pod := store.Object{APIVersion: "v1", Kind: "Pod", Namespace: req.Release.Namespace.Name(), Name: req.name()}
	return c.conn.AwaitGone(ctx, pod, nil)
}

func standInPod(in StandIn) (*corev1.Pod, error) {
	pod, err := copyPod(in.Request)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", in.App, err)
	}
	// The release's own account may not be there yet.
	pod.Spec.ServiceAccountName, pod.Spec.DeprecatedServiceAccount = "", ""
	pod.Spec.Containers[0].LivenessProbe = nil // a long load may keep the program from answering
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for i, mount := range container.VolumeMounts {
			switch {
			case !slices.Contains(in.Claims, claimOf(&pod.Spec, mount)):
			case mount.SubPathExpr != "":
				container.VolumeMounts[i].SubPathExpr = path.Join(in.Folder, mount.SubPathExpr)
			default:
				container.VolumeMounts[i].SubPath = path.Join(in.Folder, mount.SubPath)
			}
		}
	}
	return pod, nil
}
