package helm

import (
	"context"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage"

	"dodo/deploy/apply"
	"dodo/deploy/kube"
	"dodo/deploy/object"
	"dodo/deploy/workload"
	"dodo/store"
)

// maxHistory is how many revisions of a release Helm keeps.
const maxHistory = 10

// operation is one change to one release, or one look at it.
type operation struct {
	ns      kube.Namespace
	name    string
	kube    *kubeClient
	records *records
	config  *action.Configuration
	serving *servingCache
}

// open reads a release's records.
func (c *Client) open(ctx context.Context, ns kube.Namespace, name string) (*operation, error) {
	return c.newOperation(ctx, ctx, ns, name)
}

// begin is open for a change that is waited for. Helm writes its records under recording, which may outlive ctx.
func (c *Client) begin(
	ctx, recording context.Context, ns kube.Namespace, name string, progress kube.Progress,
) (*operation, error) {
	op, err := c.newOperation(ctx, recording, ns, name)
	if err != nil {
		return nil, err
	}
	op.kube.progress = progress
	op.kube.waiter, err = workload.NewWaiter(ctx, c.conn, ns, name, progress)
	if err != nil {
		return nil, err
	}
	if err := op.records.failInterrupted(); err != nil {
		return nil, err
	}
	return op, nil
}

func (c *Client) newOperation(ctx, recording context.Context, ns kube.Namespace, name string) (*operation, error) {
	installer, err := apply.AsInstaller(c.conn, ns, name)
	if err != nil {
		return nil, err
	}
	history, err := readRecords(recording, installer.Client(), ns, name)
	if err != nil {
		return nil, err
	}
	client := &kubeClient{ctx: ctx, conn: c.conn, applier: installer, ingress: c.ingress}
	config := &action.Configuration{
		KubeClient:   client,
		Releases:     storage.Init(history),
		Capabilities: chartutil.DefaultCapabilities,
		Log:          func(string, ...any) {},
	}
	return &operation{ns: ns, name: name, kube: client, records: history, config: config, serving: c.serving}, nil
}

// change runs a Helm action, and then removes what only earlier revisions had.
func (op *operation) change(run func() error) ([]store.Object, error) {
	defer op.serving.forget(op.ns, op.name)
	earlier := op.leftovers()
	if err := op.outcome(run()); err != nil {
		return nil, err
	}
	objects := apply.Inventory(op.kube.release)
	return objects, op.kube.prune(earlier, objects)
}

// outcome returns why an action failed, given what Helm returned. Helm flattens some errors, and only logs others.
func (op *operation) outcome(fromHelm error) error {
	switch {
	case fromHelm == nil && op.records.lost == nil:
		return nil
	case op.kube.firstError != nil:
		return op.kube.firstError
	case fromHelm != nil:
		return fromHelm
	}
	return op.records.lost
}

// leftovers lists what may be in the cluster: the objects of the deployed
// revision, and of those that failed since.
func (op *operation) leftovers() (list []store.Object) {
	for _, rel := range slices.Backward(op.records.history) {
		parsed, _ := op.kube.parse(strings.NewReader(rel.Manifest)) // it parsed when it was recorded
		for _, obj := range parsed {
			_, _ = op.kube.place(obj) // what is of an unknown kind is gone
		}
		isListed := func(o store.Object) bool { return object.Find(list, o) >= 0 }
		list = append(list, slices.DeleteFunc(disposable(parsed), isListed)...)
		if rel.Info.Status == release.StatusDeployed {
			break
		}
	}
	return list
}
