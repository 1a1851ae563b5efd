package apply

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"

	"dodo/deploy/kube"
	"dodo/deploy/object"
	"dodo/store"
)

// Drift is how one object differs from what dodo applied.
type Drift struct {
	Object  string        `json:"object"`
	Missing bool          `json:"missing,omitempty"`
	Fields  []FieldChange `json:"fields,omitempty"`
}

// Diff finds the set's drift, and changes nothing.
func (s Set) Diff(ctx context.Context, recorded []store.Object) ([]store.Object, []Drift, error) {
	return s.review(ctx, recorded, false)
}

// Repair undoes the set's drift. It leaves alone the fields that a controller has taken.
func (s Set) Repair(ctx context.Context, recorded []store.Object) ([]store.Object, []Drift, error) {
	return s.review(ctx, recorded, true)
}

func (s Set) review(ctx context.Context, recorded []store.Object, repair bool) ([]store.Object, []Drift, error) {
	now, ordered := slices.Clone(recorded), slices.Clone(s.objects)
	slices.SortStableFunc(ordered, func(a, b *unstructured.Unstructured) int {
		return stage(a.GetKind()) - stage(b.GetKind())
	})
	var drifts []Drift
	for _, obj := range ordered {
		want, mapping, err := s.applier.prepare(ctx, obj)
		if err != nil {
			return nil, nil, kube.ObjectError(object.Identify(obj), err)
		}
		i := object.Find(now, object.Identify(want))
		if i < 0 {
			i, now = len(now), append(now, object.Identify(want))
		}
		suspect, err := s.applier.conn.Watches.MayHaveDrifted(ctx, now[i:i+1])
		if err != nil {
			return nil, nil, err
		}
		if !suspect {
			continue
		}
		r := repairer{resource: s.applier.client.Resource(mapping, want.GetNamespace()), want: want}
		drift, err := r.review(ctx, &now[i], repair)
		if err != nil {
			return nil, nil, kube.ObjectError(now[i], err)
		}
		if drift != nil {
			drifts = append(drifts, *drift)
		}
	}
	return now, drifts, nil
}

// repairer compares one object with what it should be, and makes it so.
type repairer struct {
	resource dynamic.ResourceInterface
	want     *unstructured.Unstructured
}

// review returns the object's drift, if it has any. Unless that is left as it is, the record is brought up to date.
func (r repairer) review(ctx context.Context, record *store.Object, repair bool) (*Drift, error) {
	drift, live, err := r.inspect(ctx)
	if err != nil {
		return nil, err
	}
	if drift != nil {
		if !repair {
			return drift, nil
		}
		live, err = r.repair(ctx)
		if err != nil {
			return nil, err
		}
	}
	state := kube.Summarize(live)
	record.Hash, record.Fields = state.Hash, state.Fields
	return drift, nil
}

// inspect returns no drift if there is none, or none that can be repaired yet.
func (r repairer) inspect(ctx context.Context) (*Drift, *unstructured.Unstructured, error) {
	drift := &Drift{Object: object.Identify(r.want).String()}
	live, err := r.resource.Get(ctx, r.want.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		drift.Missing = true
		return drift, nil, nil
	}
	if err != nil || live.GetDeletionTimestamp() != nil {
		return nil, live, err
	}
	keepSize(r.want, live)
	yieldToControllers(r.want, live)
	repaired, err := write(ctx, r.resource, r.want, metav1.DryRunAll)
	if apierrors.IsInvalid(err) {
		return drift, live, nil // what was added by hand is in the way
	}
	if err != nil {
		return nil, nil, err
	}
	removeHandAdded(repaired, r.want)
	drift.Fields = compare("", repaired.Object, live.Object)
	if len(drift.Fields) == 0 {
		return nil, live, nil
	}
	if r.want.GetKind() == "Secret" {
		for i := range drift.Fields {
			drift.Fields[i].Want, drift.Fields[i].Have = "", ""
		}
	}
	return drift, live, nil
}

// repair applies the object again, and takes out what was added by hand, which an apply alone would keep.
func (r repairer) repair(ctx context.Context) (*unstructured.Unstructured, error) {
	_, err := write(ctx, r.resource, r.want)
	blocked := apierrors.IsInvalid(err) // by what was added by hand
	if err != nil && !blocked {
		return nil, err
	}
	var live *unstructured.Unstructured
	err = retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
		live, err = r.removeAdditions(ctx)
		return err
	})
	if blocked {
		return write(ctx, r.resource, r.want)
	}
	return live, err
}

func (r repairer) removeAdditions(ctx context.Context) (*unstructured.Unstructured, error) {
	live, err := r.resource.Get(ctx, r.want.GetName(), metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	removed := removeHandAdded(live, r.want)
	if !removed {
		return live, nil
	}
	return r.resource.Update(ctx, live, metav1.UpdateOptions{FieldManager: kube.FieldManager})
}
