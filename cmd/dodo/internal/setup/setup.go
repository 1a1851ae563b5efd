// Package setup owns `dodo setup`, which makes dodo a service on a machine that runs k3s.
//
// It checks the options, the machine and the cluster, and plans the service's settings. Only then does it change
// anything: it prepares the data folder, writes the settings and starts the service. Last, it reports what is left
// for the operator to do.
package setup

import (
	"context"
	"errors"
	"io"
	"net/netip"
)

// The unit in deploy/packaging names these paths too.
const (
	// SettingsPath is the service's environment file.
	SettingsPath = "/etc/dodo/dodo.env"
	// DataPath is the service's data folder, unless the settings name another.
	DataPath   = "/var/lib/dodo"
	backupPath = "/var/backups/dodo"
)

// Options are the flags of `dodo setup`.
type Options struct {
	Domain, Email                string
	AdminKeyFile, KubeconfigFile string
	PublicIPs                    []netip.Addr
	// Root, if set, is a folder that stands in for /. Setup then makes no user and starts no service.
	Root   string
	DryRun bool
}

// Run sets the machine up, and writes its report to out. Running it again keeps all keys and the operator's settings.
func Run(ctx context.Context, options Options, out io.Writer) error {
	in, err := readInputs(options)
	if err != nil {
		return err
	}
	m := machine{root: options.Root}
	if err := m.check(); err != nil {
		return err
	}
	cluster, err := checkCluster(ctx, options.KubeconfigFile)
	if err != nil {
		return err
	}
	p, err := makePlan(m, in)
	if err != nil {
		return err
	}
	r := report{machine: m, cluster: cluster, plan: p, dryRun: options.DryRun}
	if options.DryRun {
		r.identity = previewIdentity(p)
	} else {
		r.identity, err = apply(ctx, m, p, cluster.kubeconfig)
		if err != nil {
			return err
		}
	}
	_, _ = io.WriteString(out, r.String()) // the machine is set up, whether or not anybody reads this
	return nil
}

// apply carries a plan out. If it cannot, a service that was running runs again.
func apply(ctx context.Context, m machine, p plan, kubeconfig []byte) (identity, error) {
	owner, err := m.ensureServiceUser()
	if err != nil {
		return identity{}, err
	}
	// A running service holds the data folder.
	wasRunning := m.serviceIsRunning()
	if err := m.systemctl("stop"); err != nil {
		return identity{}, err
	}
	fail := func(err error) (identity, error) {
		if wasRunning {
			err = errors.Join(err, m.systemctl("start"))
		}
		return identity{}, err
	}
	id, err := prepareData(m, p, kubeconfig, owner)
	if err != nil {
		return fail(err)
	}
	if err := p.settings.write(m.path(SettingsPath)); err != nil {
		return fail(err)
	}
	if err := m.startService(ctx, p.settings.get("SSH_LISTEN")); err != nil {
		return identity{}, err
	}
	return id, nil
}
