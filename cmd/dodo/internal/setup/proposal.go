package setup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"dodo/store"
	"dodo/store/util/errs"
)

// proposal is the inputs, with what setup has found for the flags that were left out.
type proposal struct {
	inputs
	// addressFrom and keysFrom say where those were found. They are empty for what a flag gave.
	addressFrom, keysFrom string
	foundKeys             []adminKey
	// cluster is the one that dodo is to use, unless k3s must be installed first.
	cluster  cluster
	needsK3s bool
}

func propose(ctx context.Context, m machine, in inputs, options Options, console Console) (proposal, error) {
	s, err := readSettings(m.path(SettingsPath))
	if err != nil {
		return proposal{}, err
	}
	p := proposal{inputs: in}
	// The cluster comes first, so that nobody answers questions for a setup that cannot work.
	if err := p.findCluster(ctx, m, s, options); err != nil {
		return proposal{}, err
	}
	if !p.publicIP.IsValid() {
		p.publicIP, p.addressFrom, err = findPublicIP(s, readRoutes(), console)
		if err != nil {
			return proposal{}, err
		}
	}
	// A server that has its admin gets no key unasked: it may be one that was removed, or another operator's.
	if p.adminKeys == nil && !store.Exists(m.dataFolder(s)) {
		p.foundKeys, p.keysFrom, err = findAdminKeys(m.authorizedKeysFiles(options.SudoUser), console)
		if err != nil {
			return proposal{}, err
		}
		p.adminKeys = keyFile(p.foundKeys)
	}
	return p, nil
}

func (p *proposal) findCluster(ctx context.Context, m machine, s *settings, options Options) (err error) {
	if options.NoCluster {
		return nil
	}
	_, err = os.Stat(options.KubeconfigFile)
	p.needsK3s = errors.Is(err, fs.ErrNotExist) && options.MayInstallK3s && !m.filesOnly()
	if !p.needsK3s {
		p.cluster, err = checkCluster(ctx, options.KubeconfigFile)
		return err
	}
	if err := m.checkBare(s); err != nil {
		return err
	}
	return checkFitForK3s(k3sPorts)
}

func (p proposal) hasFindings() bool { return p.addressFrom != "" || p.keysFrom != "" }

func (p proposal) describe(acmeDirectory string) string {
	var b strings.Builder
	row := func(name, value, from string) {
		if from != "" {
			value += " (" + from + ")"
		}
		fmt.Fprintf(&b, "    %-16s%s\n", name, value)
	}
	row("Domain", p.domain, "")
	row("Public address", p.publicIP.String(), p.addressFrom)
	switch {
	case p.keysFrom != "":
		row("Admin's keys", p.keysFrom+":", "")
		for _, key := range p.foundKeys {
			row("", key.String(), "")
		}
	case p.adminKeys == nil:
		row("Admin's keys", "stay as they are", "")
	default:
		row("Admin's keys", "from --admin-key", "")
	}
	switch {
	case p.needsK3s:
		row("Cluster", "none yet; setup installs k3s "+K3sVersion+" with its makers' installer", "")
	case p.cluster.server == "":
		row("Cluster", "none on this machine", "")
	default:
		row("Cluster", "Kubernetes "+p.cluster.version+" at "+p.cluster.server, "")
	}
	if acmeDirectory == "letsencrypt" {
		row("Certificates", "from Let's Encrypt; going on accepts its terms", "")
	}
	return b.String()
}

// agree shows what the flags did not say, and goes on only with somebody's consent to that.
func (p proposal) agree(acmeDirectory string, options Options, console Console) error {
	if !p.hasFindings() && !p.needsK3s {
		return nil
	}
	console.say("\n%s", p.describe(acmeDirectory))
	switch {
	case options.Yes || options.DryRun:
		return nil
	case console.canAsk() && p.needsK3s:
		return console.confirm("Install k3s, and set dodo up like this?")
	case console.canAsk():
		return console.confirm("Set dodo up like this?")
	case p.hasFindings():
		return errs.Usage.Errorf("there is no terminal to ask whether that is right, and nothing was changed").
			Hint("add --yes to accept it, or give --public-ip and --admin-key")
	}
	return errs.NotFound.Errorf("this machine has no cluster").
		Hint("install k3s first, add --yes to have setup do that, or name your cluster's file with --kubeconfig")
}
