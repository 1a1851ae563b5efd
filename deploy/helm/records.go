package helm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/releaseutil"
	"helm.sh/helm/v3/pkg/storage/driver"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"dodo/deploy/kube"
	"dodo/deploy/render"
)

// records are the revisions of one release, in Helm's usual Secrets. They are
// read once, as the engine lets one operation at a time touch a release.
type records struct {
	driver.Driver
	history []*release.Release // oldest first
	// Helm installs standIn, but the record must show the true chart and values.
	standIn, chart *chart.Chart
	values         map[string]any
	// lost is the first update that failed. Helm only logs those.
	lost error
}

func readRecords(ctx context.Context, client *kube.Client, ns kube.Namespace, name string) (*records, error) {
	core, err := client.BoundCore(ctx)
	if err != nil {
		return nil, err
	}
	secrets := driver.NewSecrets(core.Secrets(ns.Name()))
	history, err := secrets.Query(map[string]string{"name": name, "owner": "helm"})
	if apierrors.IsForbidden(err) {
		// The API server takes a moment to act on a new RoleBinding.
		return nil, kube.TransientError{Err: fmt.Errorf("the installer has no rights in %s", ns.Name())}
	}
	if err != nil && !errors.Is(err, driver.ErrReleaseNotFound) {
		return nil, fmt.Errorf("read the release's history: %w", err)
	}
	// A tenant's pod may be able to write these Secrets.
	history = slices.DeleteFunc(history, func(rel *release.Release) bool {
		return rel.Info == nil || rel.Name != name || rel.Namespace != ns.Name()
	})
	releaseutil.SortByRevision(history)
	return &records{Driver: secrets, history: history}, nil
}

// recordKey is the name of a revision's Secret.
func recordKey(rel *release.Release) string {
	return fmt.Sprintf("sh.helm.release.v1.%s.v%d", rel.Name, rel.Version)
}

func (r *records) last() *release.Release {
	if len(r.history) == 0 {
		return nil
	}
	return r.history[len(r.history)-1]
}

func (r *records) deployed() *release.Release {
	for _, rel := range slices.Backward(r.history) {
		if rel.Info.Status == release.StatusDeployed {
			return rel
		}
	}
	return nil
}

// failInterrupted unblocks a release that a crash left in mid-change.
func (r *records) failInterrupted() error {
	for _, rel := range r.history {
		switch status := rel.Info.Status; {
		case status.IsPending() || status == release.StatusUninstalling:
			rel.SetStatus(release.StatusFailed, "Interrupted")
		case status == release.StatusDeployed && rel != r.deployed():
			rel.Info.Status = release.StatusSuperseded
		default:
			continue
		}
		if err := r.Update(recordKey(rel), rel); err != nil {
			return err
		}
	}
	return nil
}

// useRendered returns a chart whose templates only repeat what a child process
// rendered, so that no tenant's template runs in this one.
func (r *records) useRendered(rendered *render.Result, values map[string]any) (*chart.Chart, error) {
	r.chart, r.values = new(chart.Chart), values
	if err := json.Unmarshal(rendered.Chart, r.chart); err != nil {
		return nil, err
	}
	r.standIn = new(chart.Chart)
	r.standIn.Metadata = &chart.Metadata{
		APIVersion: chart.APIVersionV2, Name: r.chart.Name(), Version: r.chart.Metadata.Version,
	}
	for name, text := range rendered.Files {
		file := fmt.Sprint(len(r.standIn.Files))
		template := fmt.Appendf(nil, "{{ .Files.Get %q }}", file)
		r.standIn.Files = append(r.standIn.Files, &chart.File{Name: file, Data: []byte(text)})
		r.standIn.Templates = append(r.standIn.Templates, &chart.File{Name: name, Data: template})
	}
	return r.standIn, nil
}

func (r *records) Query(labels map[string]string) ([]*release.Release, error) {
	found := slices.DeleteFunc(slices.Clone(r.history), func(rel *release.Release) bool {
		return labels["status"] != "" && labels["status"] != rel.Info.Status.String()
	})
	if len(found) == 0 {
		return nil, driver.ErrReleaseNotFound
	}
	return found, nil
}

func (r *records) Create(key string, rel *release.Release) error {
	if rel.Chart == r.standIn {
		rel.Chart, rel.Config = r.chart, r.values
	}
	if err := r.Driver.Create(key, rel); err != nil {
		return err
	}
	r.history = append(r.history, rel)
	return nil
}

func (r *records) Update(key string, rel *release.Release) error {
	err := r.Driver.Update(key, rel)
	if r.lost == nil {
		r.lost = err
	}
	return err
}

func (r *records) Delete(key string) (*release.Release, error) {
	gone, err := r.Driver.Delete(key)
	if err != nil {
		return gone, err
	}
	r.history = slices.DeleteFunc(r.history, func(rel *release.Release) bool { return rel.Version == gone.Version })
	return gone, nil
}
