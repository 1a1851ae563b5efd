package helm

import (
	"errors"
	"testing"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage/driver"

	"dodo/deploy/internal/deploytest"
	"dodo/deploy/render"
)

func revision(version int, status release.Status) *release.Release {
	return &release.Release{Name: "web", Version: version, Info: &release.Info{Status: status}}
}

// inMemory returns records on Helm's own driver for memory.
func inMemory(t *testing.T, history ...*release.Release) *records {
	t.Helper()
	r := &records{Driver: driver.NewMemory(), standIn: new(chart.Chart)}
	for _, rel := range history {
		if err := r.Create(recordKey(rel), rel); err != nil {
			t.Fatal(err)
		}
	}
	return r
}

func TestAnInterruptedChangeIsMarkedFailed(t *testing.T) {
	r := inMemory(t,
		revision(1, release.StatusDeployed),
		revision(2, release.StatusDeployed),
		revision(3, release.StatusPendingUpgrade))
	if err := r.failInterrupted(); err != nil {
		t.Fatal(err)
	}
	for i, want := range []release.Status{release.StatusSuperseded, release.StatusDeployed, release.StatusFailed} {
		if got := r.history[i].Info.Status; got != want {
			t.Errorf("revision %d is %s, want %s", i+1, got, want)
		}
	}
}

func TestALostRecordFailsTheChange(t *testing.T) {
	op := &operation{records: inMemory(t), kube: &kubeClient{}}
	unknown := revision(1, release.StatusDeployed)
	_ = op.records.Update(recordKey(unknown), unknown) // Helm only logs this
	if err := op.outcome(nil); !errors.Is(err, driver.ErrReleaseNotFound) {
		t.Errorf("got %v", err)
	}
	_ = op.kube.note(ErrNotDeployed)
	if err := op.outcome(errors.New("flattened")); !errors.Is(err, ErrNotDeployed) {
		t.Errorf("got %v, and not the first error as it was", err)
	}
}

func TestRestoredSecretsGoIntoTheRecord(t *testing.T) {
	const other = "{apiVersion: v1, kind: ConfigMap, metadata: {name: db}}"
	rel := revision(1, release.StatusDeployed)
	rel.Manifest = other + "\n---\n{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {key: new}}"
	op := &operation{ns: deploytest.Home, records: inMemory(t, rel)}
	err := op.recordSecrets([]ChartSecret{{Name: "db", Type: "Opaque", Data: map[string][]byte{"key": []byte("old")}}})
	want := other + "\n---\n" +
		`{"apiVersion":"v1","data":{"key":"b2xk"},"kind":"Secret","metadata":{"name":"db"},"type":"Opaque"}` + "\n"
	if err != nil || rel.Manifest != want {
		t.Errorf("got %s, %v", rel.Manifest, err)
	}
}

func TestVolumesAndKeptObjectsAreNotDisposable(t *testing.T) {
	got := disposable(deploytest.Manifest(t,
		"{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}}",
		"{apiVersion: v1, kind: Secret, metadata: {name: key, annotations: {helm.sh/resource-policy: keep}}}",
		deploytest.Service("")).All())
	if len(got) != 1 || got[0].String() != "Service/web" {
		t.Errorf("got %v", got)
	}
}

func TestOnlyADefinitionThatTheClusterLacksCounts(t *testing.T) {
	rendered := &render.Result{CRDs: []render.Object{{JSON: []byte(`{"apiVersion": "apiextensions.k8s.io/v1",
		"kind": "CustomResourceDefinition", "spec": {"group": "a.test", "names": {"kind": "A"}}}`)}}}
	for served, want := range map[string]int{"a.test/v1/A": 0, "b.test/v1/A": 1} {
		req := render.Request{Cluster: &render.Cluster{APIVersions: []string{served}}}
		m, err := manifestOf(Release{Namespace: deploytest.Home}, req, rendered)
		if err != nil || len(m.Objects) != want {
			t.Errorf("with %s: got %v, %v", served, m, err)
		}
	}
}
