package unsplit

import (
	"context"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/release"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"dodo/store"
)

// Set is objects that are applied, compared and repaired together. Its methods
// take what the last Apply or Repair returned, and return the same anew.
type Set struct {
	applier
	objects []*unstructured.Unstructured
}

// own is a set of dodo's own objects, from apply configurations.
func (c *Cluster) own(space Space, app string, configs ...any) Set {
	return Set{applier{Cluster: c, as: c.admin, space: space, app: app}, objects(configs...)}
}

// Apply applies the set, and removes the objects that it no longer has.
func (s Set) Apply(ctx context.Context, before []store.Object) ([]store.Object, error) {
	s.before = before
	done, err := s.applyAll(ctx, s.objects)
	if err != nil {
		return nil, err
	}
	return inventory(done), s.prune(ctx, before, inventory(done))
}

// Installed returns the objects of a release as Helm has recorded them, or
// ErrNotDeployed if that record is not of what dodo last installed.
func (c *Cluster) Installed(ctx context.Context, space Space, name string, tweaks store.Tweaks, recorded []store.Object) (Set, error) {
	set, rel, err := c.recorded(ctx, space, name, tweaks, (*records).deployed)
	if err != nil {
		return set, err
	} else if rel == nil {
		return set, ErrNotDeployed
	}
	current, err := set.Current(ctx, recorded)
	if err == nil && !current {
		err = ErrNotDeployed
	}
	return set, err
}

// Current reports whether the set is still what was last applied.
func (s Set) Current(ctx context.Context, recorded []store.Object) (bool, error) {
	for _, obj := range s.objects {
		mapping, err := s.api.mapping(ctx, obj.GroupVersionKind())
		if err != nil {
			return false, objectError(identify(obj), err)
		}
		hash := s.stamp(obj, mapping).GetAnnotations()[hashAnnotation]
		if !slices.ContainsFunc(recorded, func(o store.Object) bool { return o.Hash == hash }) {
			return false, nil
		}
	}
	return len(s.objects) == len(recorded), nil
}

// Stopped returns the set with no pods.
func (s Set) Stopped() Set {
	s.tweaks.Stopped = true
	return s
}

// Scale applies the set's workloads alone. If progress is not nil, it waits until they are ready.
func (s Set) Scale(ctx context.Context, progress Progress) error {
	w, err := s.newWaiter(ctx, s.space, s.app, progress)
	if err != nil {
		return err
	}
	done, err := s.applyAll(ctx, slices.DeleteFunc(slices.Clone(s.objects), func(obj *unstructured.Unstructured) bool {
		return len(podTemplates[obj.GetKind()]) == 0 || obj.GetKind() == "Job"
	}))
	if err != nil || progress == nil {
		return err
	}
	return w.until(ctx, done, isReady)
}

// Running returns the objects of a release's latest revision, good or not. The
// set is empty if there is no release.
func (c *Cluster) Running(ctx context.Context, space Space, name string, tweaks store.Tweaks) (Set, error) {
	set, _, err := c.recorded(ctx, space, name, tweaks, (*records).last)
	return set, err
}

func (c *Cluster) recorded(ctx context.Context, space Space, name string, tweaks store.Tweaks, pick func(*records) *release.Release) (Set, *release.Release, error) {
	op, err := c.begin(ctx, ctx, space, name, nil)
	if err != nil {
		return Set{}, nil, err
	}
	set, rel := Set{applier: op.kube.applier}, pick(op.records)
	if set.tweaks = tweaks; rel != nil {
		set.objects, err = set.parse(strings.NewReader(rel.Manifest))
	}
	for _, obj := range set.objects {
		markAsHelms(obj, space, name)
	}
	return set, rel, err
}
