package unsplit

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"

	"dodo/store"
)

// Drift is how one object differs from what dodo applied.
type Drift struct {
	Object  string        `json:"object"`
	Missing bool          `json:"missing,omitempty"`
	Fields  []FieldChange `json:"fields,omitempty"`
}

// Everywhere stands for all environments, whose walls change with the nodes.
const Everywhere = "*"

// OnTouched sets what is called when an object of a space may have drifted. It
// is given the environment's name, "infra" or Everywhere, and must not block.
func (c *Cluster) OnTouched(fn func(env string)) {
	c.watches.mu.Lock()
	defer c.watches.mu.Unlock()
	c.watches.touched = fn
}

// Touched reports, from the watches alone, whether any of the objects may have drifted.
func (c *Cluster) Touched(ctx context.Context, recorded []store.Object) (bool, error) {
	for _, o := range recorded {
		if touched, err := c.touched(ctx, o); touched || err != nil {
			return touched, err
		}
	}
	return false, nil
}

func (c *Cluster) touched(ctx context.Context, o store.Object) (bool, error) {
	// These run to an end, and are then cleaned up.
	if o.Kind == "Job" || o.Kind == "Pod" {
		return false, nil
	}
	s, err := c.lookAt(ctx, o)
	return !s.intact(o), err
}

// Diff finds the set's drift, and changes nothing.
func (s Set) Diff(ctx context.Context, recorded []store.Object) ([]store.Object, []Drift, error) {
	return s.review(ctx, recorded, false)
}

// Repair undoes the set's drift. It leaves alone the fields that a controller has taken.
func (s Set) Repair(ctx context.Context, recorded []store.Object) ([]store.Object, []Drift, error) {
	return s.review(ctx, recorded, true)
}

func (s Set) review(ctx context.Context, recorded []store.Object, mend bool) (now []store.Object, drifts []Drift, err error) {
	now = slices.Clone(recorded)
	ordered := slices.Clone(s.objects)
	slices.SortStableFunc(ordered, func(a, b *unstructured.Unstructured) int { return stage(a.GetKind()) - stage(b.GetKind()) })
	for _, obj := range ordered {
		mapping, err := s.api.mapping(ctx, obj.GroupVersionKind())
		if err != nil {
			return nil, nil, objectError(identify(obj), err)
		}
		want := s.stamp(obj, mapping)
		i := find(now, identify(want))
		if i < 0 {
			i, now = len(now), append(now, identify(want))
		}
		if touched, err := s.touched(ctx, now[i]); err != nil {
			return nil, nil, err
		} else if !touched {
			continue
		}
		m := mender{ctx: ctx, resource: s.as.resource(mapping, want.GetNamespace()), want: want}
		drift, live, err := m.inspect()
		if err == nil && drift != nil && mend {
			live, err = m.mend()
		}
		if err != nil {
			return nil, nil, objectError(now[i], err)
		}
		if drift != nil {
			drifts = append(drifts, *drift)
		}
		if drift == nil || mend {
			state := summarize(live)
			now[i].Hash, now[i].Fields = state.hash, state.fields
		}
	}
	return now, drifts, nil
}

// mender compares one object with what it should be, and makes it so.
type mender struct {
	ctx      context.Context
	resource dynamic.ResourceInterface
	want     *unstructured.Unstructured
}

// inspect returns no drift if there is none, or none that can be mended yet.
func (m mender) inspect() (*Drift, *unstructured.Unstructured, error) {
	drift := &Drift{Object: identify(m.want).String()}
	live, err := m.resource.Get(m.ctx, m.want.GetName(), metav1.GetOptions{})
	if drift.Missing = apierrors.IsNotFound(err); drift.Missing {
		return drift, nil, nil
	}
	if err != nil || live.GetDeletionTimestamp() != nil {
		return nil, live, err
	}
	keepSize(m.want, live)
	yieldToControllers(m.want, live)
	mended, err := m.apply(metav1.DryRunAll)
	if apierrors.IsInvalid(err) {
		return drift, live, nil // what was added by hand is in the way
	} else if err != nil {
		return nil, nil, err
	}
	removeHandAdded(mended, m.want)
	if drift.Fields = compare("", mended.Object, live.Object); len(drift.Fields) == 0 {
		return nil, live, nil
	}
	for i := range drift.Fields {
		if m.want.GetKind() == "Secret" {
			drift.Fields[i].Want, drift.Fields[i].Have = "", ""
		}
	}
	return drift, live, nil
}

func (m mender) apply(dryRun ...string) (*unstructured.Unstructured, error) {
	return m.resource.Apply(m.ctx, m.want.GetName(), m.want, metav1.ApplyOptions{FieldManager: fieldManager, Force: true, DryRun: dryRun})
}

// mend applies the object again, and takes out what was added by hand, which
// an apply alone would keep.
func (m mender) mend() (live *unstructured.Unstructured, err error) {
	_, applyErr := m.apply()
	if applyErr != nil && !apierrors.IsInvalid(applyErr) {
		return nil, applyErr
	}
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		if live, err = m.resource.Get(m.ctx, m.want.GetName(), metav1.GetOptions{}); err == nil && removeHandAdded(live, m.want) {
			live, err = m.resource.Update(m.ctx, live, metav1.UpdateOptions{FieldManager: fieldManager})
		}
		return err
	})
	if applyErr != nil {
		return m.apply()
	}
	return live, err
}
