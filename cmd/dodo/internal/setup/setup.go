// Package setup owns `dodo setup`, which takes a bare machine, or one with k3s, to a running dodo.
//
// It checks the options, the machine and the cluster, finds what the flags left out, and plans the service's
// settings. It shows its findings and asks. Only then does it change anything: it installs k3s if there is no
// cluster, prepares the data folder, writes the settings and starts the service. Last, it reports what is left for the
// operator to do.
package setup

import (
	"context"
	"errors"
	"io"
	"net/http"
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
	// SudoUser is who called sudo, if anybody did. Without an AdminKeyFile, their keys become the admin's.
	SudoUser string
	// MayInstallK3s has a missing KubeconfigFile mean that the script at the URL K3sInstaller is to make it.
	MayInstallK3s bool
	K3sInstaller  string
	// NoCluster is for a server whose clusters are all elsewhere.
	NoCluster bool
	// Root, if set, is a folder that stands in for /. Setup then makes no user, and installs and starts nothing.
	Root        string
	Yes, DryRun bool
}

// Run sets the machine up, and writes its report to out. Running it again keeps all keys and the operator's settings.
func Run(ctx context.Context, options Options, console Console, out io.Writer) error {
	in, err := readInputs(options)
	if err != nil {
		return err
	}
	m := machine{root: options.Root}
	if err := m.check(); err != nil {
		return err
	}
	if options.Yes {
		console.answers = nil
	}
	proposed, err := propose(ctx, m, in, options, console)
	if err != nil {
		return err
	}
	p, err := makePlan(m, proposed.inputs)
	if err != nil {
		return err
	}
	if err := proposed.agree(p.settings.get("ACME_DIRECTORY"), options, console); err != nil {
		return err
	}
	r := report{machine: m, cluster: proposed.cluster, plan: p, dryRun: options.DryRun, noCluster: options.NoCluster}
	if proposed.needsK3s && !options.DryRun {
		if err := installK3s(ctx, http.DefaultClient, options.K3sInstaller, console); err != nil {
			return err
		}
		r.cluster, err = awaitK3s(ctx, options.KubeconfigFile, usableTimeout, console)
		if err != nil {
			return err
		}
	}
	if options.DryRun {
		r.identity = previewIdentity(p)
	} else {
		r.identity, err = apply(ctx, m, p, r.cluster.kubeconfig)
		if err != nil {
			return err
		}
	}
	r.isPointed = isPointedHere(ctx, p)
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
