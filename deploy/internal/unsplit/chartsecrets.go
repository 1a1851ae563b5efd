package unsplit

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

	"dodo/store"
)

// ChartSecret is a Secret with content that its chart made, such as a random
// password that it keeps by lookup. It exists nowhere else, so it belongs to the app's data.
type ChartSecret struct {
	Name string
	Type string
	Data map[string][]byte
}

func (s ChartSecret) object(space Space) store.Object {
	return store.Object{APIVersion: "v1", Kind: "Secret", Namespace: space.Namespace(), Name: s.Name}
}

func (s ChartSecret) manifest(space Space) *unstructured.Unstructured {
	return objects(coreac.Secret(s.Name, space.Namespace()).WithType(corev1.SecretType(s.Type)).WithData(s.Data))[0]
}

// ChartSecrets returns those of an app that has a release.
func (c *Cluster) ChartSecrets(ctx context.Context, space Space, app string) ([]ChartSecret, error) {
	op, err := c.begin(ctx, ctx, space, app, nil)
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
	list, err := op.kube.admin.core.Secrets(op.kube.space.Namespace()).List(ctx, ofApp(op.name))
	if err != nil {
		return nil, err
	}
	given := map[string]bool{"": true}
	addScalars(given, rel.Config)
	isMade := func(value []byte) bool { return !given[string(value)] }
	var made []ChartSecret
	for _, secret := range list.Items {
		// A token is the cluster's, and of no use in another.
		if secret.Type == corev1.SecretTypeServiceAccountToken || strings.HasPrefix(secret.Name, ownPrefix) {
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
func (c *Cluster) RenameSecrets(ctx context.Context, r Release, from string, secrets []ChartSecret) ([]ChartSecret, error) {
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
		return nil, fmt.Errorf("the chart makes other Secrets under this name; restore it under its own, %s", from)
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
func (c *Cluster) secretNames(ctx context.Context, r Release) (names []string, err error) {
	// With lookup, a chart may leave out a Secret that it finds. But some cannot render without.
	p, err := NewPreview(ctx, c.renderer, r, PreviewOptions{Cluster: c})
	if err != nil {
		p, err = NewPreview(ctx, c.renderer, r, PreviewOptions{Cluster: c, Lookup: true})
	}
	if err != nil {
		return nil, err
	}
	for _, obj := range p.objects {
		if obj.GetKind() == "Secret" {
			names = append(names, obj.GetName())
		}
	}
	return names, nil
}

// SecretsToRestore returns those that the app lacks, or has with other content. It changes nothing.
func (c *Cluster) SecretsToRestore(ctx context.Context, space Space, app string, secrets []ChartSecret) ([]ChartSecret, error) {
	var differing []ChartSecret
	for _, secret := range secrets {
		live, err := c.admin.core.Secrets(space.Namespace()).Get(ctx, secret.Name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
		case err != nil:
			return nil, err
		case live.Labels[appLabel] != app:
			return nil, fmt.Errorf("the Secret %s belongs to another app; restore under another name, "+
				"or into another environment", secret.Name)
		case maps.EqualFunc(live.Data, secret.Data, bytes.Equal):
			continue
		}
		differing = append(differing, secret)
	}
	return differing, nil
}

// RestoreSecrets puts Secrets where the app's chart looks them up. The app may not be installed yet.
func (c *Cluster) RestoreSecrets(ctx context.Context, space Space, app string, secrets []ChartSecret) error {
	if len(secrets) == 0 {
		return nil
	}
	op, err := c.begin(ctx, ctx, space, app, nil)
	if err != nil {
		return err
	}
	if err := op.recordSecrets(secrets); err != nil {
		return err
	}
	var list []*unstructured.Unstructured
	for _, secret := range secrets {
		// The one that is there may be immutable.
		if err := op.kube.delete(ctx, secret.object(space)); err != nil {
			return err
		}
		list = append(list, markAsHelms(secret.manifest(space), space, app))
	}
	_, err = op.kube.applyAll(ctx, list)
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
		parsed, _ := parseManifest(strings.NewReader(document)) // it parsed when it was recorded
		if len(parsed) != 1 || parsed[0].GetKind() != "Secret" {
			continue
		}
		at := slices.IndexFunc(secrets, func(s ChartSecret) bool { return s.Name == parsed[0].GetName() })
		if at < 0 {
			continue
		}
		restored := secrets[at].manifest(op.kube.space).Object
		parsed[0].Object["type"], parsed[0].Object["data"] = restored["type"], restored["data"]
		delete(parsed[0].Object, "stringData")
		documents[i] = string(toJSON(parsed[0].Object)) + "\n"
	}
	rel.Manifest = strings.Join(documents, separator)
	return op.records.Update(fmt.Sprintf("sh.helm.release.v1.%s.v%d", rel.Name, rel.Version), rel)
}
