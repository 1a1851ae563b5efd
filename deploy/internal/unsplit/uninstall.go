package unsplit

import (
	"context"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/release"
)

// Uninstall removes a release, all but its volumes and the Secrets that its chart made.
func (c *Cluster) Uninstall(ctx context.Context, space Space, name string, progress Progress) error {
	recording, cancel := lingerFor(ctx, recordGrace)
	defer cancel()
	op, err := c.begin(ctx, recording, space, name, progress)
	if err != nil || op.records.last() == nil {
		return err
	}
	made, err := op.madeSecrets(ctx)
	if err != nil {
		return err
	}
	for _, secret := range made {
		op.kube.kept = append(op.kube.kept, secret.object(space))
	}
	un := action.NewUninstall(op.config)
	// A release that never ran has nothing for its hooks to wind up, and they
	// would likely fail as it did. Nor do hooks that failed get a second try:
	// the app could then never be removed.
	un.Wait, un.DisableHooks = true, op.records.deployed() == nil || op.records.last().Info.Status == release.StatusUninstalling
	_, err = op.change(func() error {
		_, err := un.Run(name)
		return err
	})
	return err
}
