package helm

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"dodo/deploy/kube"
	"dodo/deploy/manifest"
	"dodo/deploy/object"
	"dodo/store"
	"dodo/store/util/errs"
)

// ChartSecret is a Secret with content that its chart made, such as a random
// password that it keeps by lookup. It exists nowhere else, so it belongs to the app's data.
type ChartSecret struct {
	Name string
	Type string
	Data map[string][]byte
}

func (s ChartSecret) identify(ns kube.Namespace) store.Object {
	return store.Object{APIVersion: "v1", Kind: "Secret", Namespace: ns.Name(), Name: s.Name}
}

func (s ChartSecret) toObject(ns kube.Namespace) *unstructured.Unstructured {
	return object.FromConfigs(coreac.Secret(s.Name, ns.Name()).WithType(corev1.SecretType(s.Type)).WithData(s.Data))[0]
}

// WithSecrets returns a release as it will be once some Secrets are restored.
func WithSecrets(m *manifest.Manifest, secrets []ChartSecret) *manifest.Manifest {
	with := *m
	with.Objects = slices.Clone(m.Objects)
	for _, secret := range secrets {
		with.Objects = slices.DeleteFunc(with.Objects, func(obj manifest.Object) bool {
			return obj.GetKind() == "Secret" && obj.GetName() == secret.Name
		})
		with.Objects = append(with.Objects, manifest.Object{Unstructured: secret.toObject(m.Namespace)})
	}
	return &with
}

// ChartSecrets returns those of an app that has a release.
func (c *Client) ChartSecrets(ctx context.Context, ns kube.Namespace, app string) ([]ChartSecret, error) {
	op, err := c.open(ctx, ns, app)
	if err != nil {
		return nil, err
	}
	return op.madeSecrets(ctx)
}

// madeSecrets leaves out a Secret that only repeats the release's values, as those make it again.
func (op *operation) madeSecrets(ctx context.Context) ([]ChartSecret, error) {
	rel := cmp.Or(op.records.deployed(), op.records.last())
	if rel == nil {
		return nil, ErrNotDeployed
	}
	list, err := op.kube.conn.Admin.Core.Secrets(op.ns.Name()).List(ctx, kube.OfApp(op.name))
	if err != nil {
		return nil, err
	}
	given := map[string]bool{"": true}
	addScalars(given, rel.Config)
	isMade := func(value []byte) bool { return !given[string(value)] }
	var made []ChartSecret
	for _, secret := range list.Items {
		// A token is the cluster's, and of no use in another.
		if secret.Type == corev1.SecretTypeServiceAccountToken || strings.HasPrefix(secret.Name, kube.OwnPrefix) {
			continue
		}
		if slices.ContainsFunc(slices.Collect(maps.Values(secret.Data)), isMade) {
			made = append(made, ChartSecret{secret.Name, string(secret.Type), secret.Data})
		}
	}
	return made, nil
}

// addScalars adds all of a chart's values to a set, as a template prints them.
func addScalars(set map[string]bool, value any) {
	switch value := value.(type) {
	case map[string]any:
		for _, inner := range value {
			addScalars(set, inner)
		}
	case []any:
		for _, inner := range value {
			addScalars(set, inner)
		}
	default:
		set[fmt.Sprint(value)] = true
	}
}

// RenameSecrets takes the Secrets of a release named from, and names each as r's chart
// does for r. A Secret that the chart does not make any more is left out.
func (c *Client) RenameSecrets(
	ctx context.Context, r Release, from string, secrets []ChartSecret,
) ([]ChartSecret, error) {
	after, err := c.secretNames(ctx, r)
	if err != nil {
		return nil, err
	}
	r.Name = from
	before, err := c.secretNames(ctx, r)
	if err != nil {
		return nil, err
	}
	if len(before) != len(after) {
		return nil, errs.Conflict.Errorf("the chart makes other Secrets under this name").
			Hint("restore it under its own, %s", from)
	}
	var renamed []ChartSecret
	for _, secret := range secrets {
		if i := slices.Index(before, secret.Name); i >= 0 {
			secret.Name = after[i]
			renamed = append(renamed, secret)
		}
	}
	return renamed, nil
}

// secretNames lists the Secrets of a first install, in the chart's order.
func (c *Client) secretNames(ctx context.Context, r Release) (names []string, err error) {
	// With lookup, a chart may leave out a Secret that it finds. But some cannot render without.
	m, err := Preview(ctx, c.renderer, r, PreviewOptions{Cluster: c.conn})
	if err != nil {
		m, err = Preview(ctx, c.renderer, r, PreviewOptions{Cluster: c.conn, Lookup: true})
	}
	if err != nil {
		return nil, err
	}
	for _, obj := range m.Objects {
		if obj.GetKind() == "Secret" {
			names = append(names, obj.GetName())
		}
	}
	return names, nil
}

// SecretsToRestore returns those that the app lacks, or has with other content. It changes nothing.
func (c *Client) SecretsToRestore(
	ctx context.Context, ns kube.Namespace, app string, secrets []ChartSecret,
) ([]ChartSecret, error) {
	var differing []ChartSecret
	for _, secret := range secrets {
		live, err := c.conn.Admin.Core.Secrets(ns.Name()).Get(ctx, secret.Name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
		case err != nil:
			return nil, err
		case live.Labels[kube.AppLabel] != app:
			return nil, errs.Conflict.Errorf("the Secret %s belongs to another app", secret.Name).
				Hint("restore under another name, or into another environment")
		case maps.EqualFunc(live.Data, secret.Data, bytes.Equal):
			continue
		}
		differing = append(differing, secret)
	}
	return differing, nil
}

// RestoreSecrets puts Secrets where the app's chart looks them up. The app may not be installed yet.
func (c *Client) RestoreSecrets(ctx context.Context, ns kube.Namespace, app string, secrets []ChartSecret) error {
	if len(secrets) == 0 {
		return nil
	}
	op, err := c.open(ctx, ns, app)
	if err != nil {
		return err
	}
	if err := op.recordSecrets(secrets); err != nil {
		return err
	}
	var list []*unstructured.Unstructured
	for _, secret := range secrets {
		// The one that is there may be immutable.
		if err := op.kube.applier.Delete(ctx, secret.identify(ns)); err != nil {
			return err
		}
		list = append(list, manifest.MarkForHelm(secret.toObject(ns), ns, app))
	}
	_, err = op.kube.applier.Apply(ctx, list)
	return err
}

// recordSecrets writes Secrets into the deployed revision. A rollback or a repair
// would otherwise bring back the passwords of the data that has been replaced.
func (op *operation) recordSecrets(secrets []ChartSecret) error {
	rel := op.records.deployed()
	if rel == nil {
		return nil
	}
	const separator = "\n---\n"
	documents := strings.Split(rel.Manifest, separator)
	for i, document := range documents {
		parsed, _ := object.Parse(strings.NewReader(document)) // it parsed when it was recorded
		if len(parsed) != 1 || parsed[0].GetKind() != "Secret" {
			continue
		}
		at := slices.IndexFunc(secrets, func(s ChartSecret) bool { return s.Name == parsed[0].GetName() })
		if at < 0 {
			continue
		}
		restored := secrets[at].toObject(op.ns).Object
		parsed[0].Object["type"], parsed[0].Object["data"] = restored["type"], restored["data"]
		delete(parsed[0].Object, "stringData")
		documents[i] = string(object.JSON(parsed[0].Object)) + "\n"
	}
	rel.Manifest = strings.Join(documents, separator)
	return op.records.Update(recordKey(rel), rel)
}
