package helm

import (
	"context"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/release"

	"dodo/deploy/kube"
)

// Uninstall removes a release, all but its volumes and the Secrets that its chart made.
func (c *Client) Uninstall(ctx context.Context, ns kube.Namespace, name string, progress kube.Progress) error {
	recording, cancel := kube.WithGrace(ctx)
	defer cancel()
	op, err := c.begin(ctx, recording, ns, name, progress)
	if err != nil {
		return err
	}
	last := op.records.last()
	if last == nil {
		return nil
	}
	made, err := op.madeSecrets(ctx)
	if err != nil {
		return err
	}
	for _, secret := range made {
		op.kube.kept = append(op.kube.kept, secret.identify(ns))
	}
	un := action.NewUninstall(op.config)
	un.Wait = true
	// A release that never ran has nothing for its hooks to wind up, and they
	// would likely fail as it did. Nor do hooks that failed get a second try:
	// the app could then never be removed.
	un.DisableHooks = op.records.deployed() == nil || last.Info.Status == release.StatusUninstalling
	_, err = op.change(func() error {
		_, err := un.Run(name)
		return err
	})
	return err
}
