package apply

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"dodo/deploy/kube"
	"dodo/deploy/object"
	"dodo/deploy/workload"
	"dodo/store"
)

// Set is objects that are applied, compared and repaired together. Its methods
// take what the last Apply or Repair returned, and return the same anew.
type Set struct {
	applier Applier
	objects []*unstructured.Unstructured
}

// NewSet returns the objects as a set that a writes.
func NewSet(a Applier, objects []*unstructured.Unstructured) Set {
	return Set{applier: a, objects: objects}
}

// Own returns a set of dodo's own objects, from apply configurations.
func Own(conn *kube.Conn, ns kube.Namespace, app string, configs ...any) Set {
	return NewSet(AsAdmin(conn, ns, app), object.FromConfigs(configs...))
}

// Apply applies the set, and removes the objects that it no longer has.
func (s Set) Apply(ctx context.Context, before []store.Object) ([]store.Object, error) {
	s.applier.Before = before
	done, err := s.applier.Apply(ctx, s.objects)
	if err != nil {
		return nil, err
	}
	now := Inventory(done)
	return now, s.applier.Prune(ctx, before, now)
}

// Announce returns some records, with one added for each of the set's objects that they lack. The objects must name
// their namespace.
func (s Set) Announce(recorded []store.Object) []store.Object {
	recorded = slices.Clone(recorded)
	for _, obj := range s.objects {
		if o := object.Identify(obj); object.Find(recorded, o) < 0 {
			recorded = append(recorded, o)
		}
	}
	return recorded
}

// Without returns the set with no objects of some kinds.
func (s Set) Without(kinds ...string) Set {
	s.objects = Without(s.objects, kinds)
	return s
}

// Without returns the objects that are of none of some kinds.
func Without(objects []*unstructured.Unstructured, kinds []string) []*unstructured.Unstructured {
	return slices.DeleteFunc(slices.Clone(objects), func(obj *unstructured.Unstructured) bool {
		return slices.Contains(kinds, obj.GetKind())
	})
}

// Current reports whether the set is still what was last applied.
func (s Set) Current(ctx context.Context, recorded []store.Object) (bool, error) {
	for _, obj := range s.objects {
		want, _, err := s.applier.prepare(ctx, obj)
		if err != nil {
			return false, kube.ObjectError(object.Identify(obj), err)
		}
		hash := want.GetAnnotations()[kube.HashAnnotation]
		if !slices.ContainsFunc(recorded, func(o store.Object) bool { return o.Hash == hash }) {
			return false, nil
		}
	}
	return len(s.objects) == len(recorded), nil
}

// Stopped returns the set with no pods.
func (s Set) Stopped() Set {
	s.applier.Patches.Stopped = true
	return s
}

// Asleep returns the set with only the pods of its cron jobs, or with all of them.
func (s Set) Asleep(asleep bool) Set {
	s.applier.Patches.Asleep = asleep
	return s
}

func (s Set) workloads() []*unstructured.Unstructured {
	return slices.DeleteFunc(slices.Clone(s.objects), func(obj *unstructured.Unstructured) bool {
		_, hasPods := object.PodTemplatePath(obj.GetKind())
		return !hasPods || obj.GetKind() == "Pod" || obj.GetKind() == "Job"
	})
}

// HasWorkloads reports whether the set has anything that starts pods.
func (s Set) HasWorkloads() bool { return len(s.workloads()) > 0 }

// Servers counts its workloads that keep a pod running while the app is awake.
func (s Set) Servers() (count int) {
	for _, obj := range s.workloads() {
		replicas, isGiven, _ := unstructured.NestedInt64(obj.Object, "spec", "replicas")
		if obj.GetKind() != "CronJob" && (replicas > 0 || !isGiven) {
			count++
		}
	}
	return count
}

// Rescale applies the set's workloads alone, and returns the records of all its objects as they are then.
func (s Set) Rescale(ctx context.Context, recorded []store.Object) ([]store.Object, error) {
	done, err := s.applier.Apply(ctx, s.workloads())
	recorded = slices.Clone(recorded)
	for _, o := range Inventory(done) {
		if i := object.Find(recorded, o); i >= 0 {
			recorded[i] = o
		}
	}
	return recorded, err
}

// Scale applies the set's workloads alone. If progress is not nil, it waits until they are ready.
func (s Set) Scale(ctx context.Context, progress kube.Progress) error {
	waiter, err := workload.NewWaiter(ctx, s.applier.conn, s.applier.Namespace, s.applier.App, progress)
	if err != nil {
		return err
	}
	done, err := s.applier.Apply(ctx, s.workloads())
	if err != nil || progress == nil {
		return err
	}
	return waiter.Until(ctx, done, workload.IsReady)
}
