package unsplit

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"dodo/deploy/render"
	"dodo/store"
)

const (
	maxHistory = 10
	// recordGrace is the time to record a failure after the work was cut short.
	recordGrace = 3 * time.Second
	// undoTimeout bounds the way back from a failed change.
	undoTimeout = 20 * time.Second
)

// Release is a chart with its values, to be run under a name.
type Release struct {
	Space  Space
	Name   string
	Chart  []byte // an archive
	Values map[string]any
	store.Tweaks
	// FailFast gives up on pods that keep crashing, as there is a release to go back to.
	// Without it they may be waiting for their database.
	FailFast bool
}

func (r Release) request() render.Request {
	values := []byte("{}")
	if r.Values != nil {
		values = toJSON(r.Values)
	}
	return render.Request{Chart: r.Chart, Values: values, Name: r.Name, Namespace: r.Space.Namespace(), Revision: 1}
}

// operation is one change to one release.
type operation struct {
	kube    *helmKube
	records *records
	config  *action.Configuration
	name    string
}

// begin reads a release's records. Helm writes them under recording, which may
// outlive ctx.
func (c *Cluster) begin(ctx, recording context.Context, space Space, name string, progress Progress) (*operation, error) {
	a, err := c.asInstaller(space, name)
	if err != nil {
		return nil, err
	}
	op := &operation{name: name, kube: &helmKube{applier: a, ctx: ctx}}
	if op.records, err = c.readRecords(recording, a.as, space, name); err != nil {
		return nil, err
	}
	op.config = &action.Configuration{
		KubeClient: op.kube, Releases: storage.Init(op.records), Capabilities: chartutil.DefaultCapabilities, Log: func(string, ...any) {},
	}
	if progress == nil {
		return op, nil
	}
	if op.kube.waiter, err = c.newWaiter(ctx, space, name, progress); err != nil {
		return nil, err
	}
	return op, op.records.failInterrupted()
}

// Install makes or upgrades a release, waits until it is ready, and returns
// its objects. before is what the last Install returned.
func (c *Cluster) Install(ctx context.Context, r Release, before []store.Object, progress Progress) ([]store.Object, error) {
	recording, cancel := lingerFor(ctx, recordGrace)
	defer cancel()
	op, err := c.begin(ctx, recording, r.Space, r.Name, progress)
	if err != nil {
		return nil, err
	}
	op.kube.before, op.kube.tweaks, op.kube.waiter.failFast = before, r.Tweaks, r.FailFast
	req := r.request()
	if last := op.records.last(); last != nil {
		req.Revision, req.Upgrade = last.Version+1, op.records.deployed() != nil
	}
	if req.Cluster, err = c.forTemplates(ctx, r.Space, true); err != nil {
		return nil, err
	}
	rendered, err := c.renderer.Render(ctx, req)
	if err != nil {
		return nil, err
	}
	// The check before the commit may have had no cluster to ask.
	preview, err := previewFrom(r.Space, rendered, req.Cluster)
	if err == nil {
		err = errors.Join(preview.Vet(), c.Rehearse(ctx, preview, r.Name))
	}
	if err != nil {
		return nil, err
	}
	if err := op.applyCRDs(ctx, rendered); err != nil {
		return nil, err
	}
	standIn, err := op.records.useRendered(rendered, r.Values)
	if err != nil {
		return nil, err
	}
	return op.change(func() error { return op.install(standIn, req.Upgrade) })
}

func (c *Cluster) forTemplates(ctx context.Context, space Space, lookup bool) (*render.Cluster, error) {
	s, err := c.api.served(ctx)
	if err != nil {
		return nil, err
	}
	cluster := &render.Cluster{Version: s.version, APIVersions: s.names}
	if lookup {
		cluster.Kubeconfig, cluster.As = c.access.Load().kubeconfig, space.installer()
	}
	return cluster, nil
}

// applyCRDs comes first, so that a chart can have objects of its own kinds, and
// also upgrades them. Helm would do neither. A tenant's chart can only use those that the cluster has.
func (op *operation) applyCRDs(ctx context.Context, rendered *render.Result) error {
	if op.kube.space != System {
		return nil
	}
	list, err := decodeAll(rendered.CRDs)
	templated, bad := decodeAll(slices.DeleteFunc(slices.Clone(rendered.Objects), func(o render.Object) bool { return o.Hook }))
	for _, obj := range templated {
		if obj.GetKind() == "CustomResourceDefinition" && op.mayOwn(ctx, obj) {
			list = append(list, markAsHelms(obj, System, op.name))
		}
	}
	if err = errors.Join(err, bad); err != nil || len(list) == 0 {
		return err
	}
	done, err := op.kube.applyAll(ctx, list)
	if err == nil {
		err = op.kube.waiter.until(ctx, done, isReady)
	}
	if err == nil {
		_, err = op.kube.api.refresh(ctx)
	}
	return err
}

// mayOwn leaves it to Helm to refuse a definition that is someone else's.
func (op *operation) mayOwn(ctx context.Context, crd *unstructured.Unstructured) bool {
	mapping, err := op.kube.api.mapping(ctx, crd.GroupVersionKind())
	if err != nil {
		return false
	}
	live, err := op.kube.as.resource(mapping, "").Get(ctx, crd.GetName(), metav1.GetOptions{})
	return apierrors.IsNotFound(err) || err == nil && live.GetLabels()[envLabel] == System.label() && live.GetLabels()[appLabel] == op.name
}

func (op *operation) install(standIn *chart.Chart, upgrade bool) (err error) {
	if upgrade {
		up := action.NewUpgrade(op.config)
		up.Namespace, up.Wait, up.ResetValues, up.MaxHistory = op.kube.space.Namespace(), true, true, maxHistory
		// Hooks may need the app to answer.
		up.DisableHooks = op.kube.tweaks.Stopped
		_, err = up.Run(op.name, standIn, map[string]any{})
		return err
	}
	in := action.NewInstall(op.config)
	in.ReleaseName, in.Namespace, in.Wait, in.Replace = op.name, op.kube.space.Namespace(), true, true
	op.config.Releases.MaxHistory = maxHistory
	_, err = in.Run(standIn, map[string]any{})
	return err
}

// change runs a Helm action, and then removes what only earlier revisions had.
func (op *operation) change(run func() error) ([]store.Object, error) {
	defer op.kube.forgetServing(op.kube.space, op.name)
	earlier := op.leftovers()
	if err := run(); err != nil || op.records.lost != nil {
		return nil, cmp.Or(op.kube.err, err, op.records.lost)
	}
	objects := inventory(op.kube.release)
	return objects, op.kube.prune(op.kube.ctx, earlier, objects)
}

// leftovers lists what may be in the cluster: the objects of the deployed
// revision, and of those that failed since.
func (op *operation) leftovers() (list []store.Object) {
	for _, rel := range slices.Backward(op.records.history) {
		parsed, _ := op.kube.parse(strings.NewReader(rel.Manifest)) // it parsed when it was recorded
		for _, obj := range parsed {
			if mapping, err := op.kube.api.mapping(op.kube.ctx, obj.GroupVersionKind()); err == nil {
				obj.SetNamespace(op.kube.space.place(obj.GetNamespace(), mapping))
			}
		}
		list = append(list, slices.DeleteFunc(disposable(parsed), func(o store.Object) bool { return find(list, o) >= 0 })...)
		if rel.Info.Status == release.StatusDeployed {
			break
		}
	}
	return list
}

// Undo takes a release whose last change failed back to its last good
// revision, and returns that one's objects; or nil if there is no such thing.
// It runs no hooks and does not wait.
func (c *Cluster) Undo(ctx context.Context, space Space, name string, tweaks store.Tweaks) ([]store.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, undoTimeout)
	defer cancel()
	op, err := c.begin(ctx, ctx, space, name, nil)
	if err != nil {
		return nil, err
	}
	good := op.records.deployed()
	if good == nil || good == op.records.last() {
		return nil, nil
	}
	op.kube.tweaks = tweaks
	back := action.NewRollback(op.config)
	back.Version, back.Wait, back.DisableHooks, back.MaxHistory = good.Version, true, true, maxHistory
	objects, err := op.change(func() error { return back.Run(name) })
	if err != nil {
		return nil, err
	}
	return objects, c.replaceStuckPods(ctx, space, name, op.kube.release)
}

// Notes returns what the deployed chart has to tell its user.
func (c *Cluster) Notes(ctx context.Context, space Space, name string) (string, error) {
	op, err := c.begin(ctx, ctx, space, name, nil)
	if err != nil || op.records.deployed() == nil {
		return "", err
	}
	return op.records.deployed().Info.Notes, nil
}
