package tenancy

import (
	"bytes"
	"context"
	_ "embed"
	"errors"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"dodo/deploy/apply"
	"dodo/deploy/kube"
	"dodo/deploy/object"
	"dodo/store/util/errs"
)

const podSecurityLabel = "pod-security.kubernetes.io/enforce"

//go:embed admission.yaml
var admissionPolicies []byte

// Prepare gives a cluster what all environments share.
func (c *Client) Prepare(ctx context.Context) error {
	policies, err := object.Parse(bytes.NewReader(admissionPolicies))
	if err != nil {
		return err
	}
	// Traefik needs host ports.
	system := coreac.Namespace(kube.System.Name()).WithLabels(map[string]string{podSecurityLabel: "privileged"})
	shared := append(object.FromConfigs(system, installerRights()), policies...)
	_, err = apply.AsAdmin(c.conn, kube.System, "").Apply(ctx, shared)
	if kube.IsUnknownKind(err) {
		tooOld := errs.Conflict.
			Errorf("dodo needs Kubernetes %s or later, for its admission policies", kube.MinVersion).
			Hint("upgrade the cluster")
		return errors.Join(tooOld, err)
	}
	return err
}

// CheckAdmissionPolicy returns a kube.TransientError until the API server enforces what Prepare applied.
func (c *Client) CheckAdmissionPolicy(ctx context.Context) error {
	probe := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: isolationName + "-probe"}}
	dryRun := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	_, err := c.conn.Admin.Core.Secrets(kube.System.Name()).Create(ctx, probe, dryRun)
	switch {
	case err == nil:
		return kube.TransientError{Err: errors.New("the API server does not enforce dodo's admission policy yet")}
	case apierrors.IsInvalid(err):
		return nil
	}
	return err
}
