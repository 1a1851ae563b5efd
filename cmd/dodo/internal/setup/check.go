package setup

import (
	"context"
	"errors"
	"io/fs"
	"net/netip"
	"os"
	"strings"

	"dodo/deploy/builder"
	"dodo/provision/clusterops"
	"dodo/provision/domains"
	"dodo/provision/people"
	"dodo/store/util/errs"
)

// inputs are the options, checked and in their normal form. One that was left out is empty.
type inputs struct {
	domain, email string
	publicIP      netip.Addr
	adminKeys     []byte
}

func readInputs(options Options) (inputs, error) {
	domain, err := domains.Normalize(options.Domain)
	if err != nil {
		return inputs{}, errs.Invalid.Errorf("--domain: %w", err)
	}
	in := inputs{domain: domain, email: options.Email}
	if len(options.PublicIPs) > 0 {
		in.publicIP = options.PublicIPs[0]
		if len(options.PublicIPs) > 1 || !in.publicIP.IsGlobalUnicast() {
			return inputs{}, errs.Invalid.Errorf(
				"--public-ip: give the one address at which the internet reaches this machine, such as 203.0.113.7")
		}
	}
	if err := domains.CheckEmail(options.Email); err != nil {
		return inputs{}, errs.Invalid.Errorf("--email: %w", err)
	}
	if options.MayInstallK3s && !strings.HasPrefix(options.K3sInstaller, "https://") {
		return inputs{}, errs.Invalid.Errorf("--k3s-installer: give an https URL, as setup runs that script as root")
	}
	if options.AdminKeyFile == "" {
		return in, nil
	}
	in.adminKeys, err = os.ReadFile(options.AdminKeyFile)
	if err != nil {
		return inputs{}, errs.Invalid.Errorf("--admin-key: %w", err)
	}
	if err := people.CheckKeys(in.adminKeys); err != nil {
		return inputs{}, errs.Invalid.Errorf("--admin-key: %w", err)
	}
	return in, nil
}

// cluster is a cluster that has passed the check.
type cluster struct {
	server, version string
	warnings        []string
	kubeconfig      []byte
}

// ReadKubeconfig reads the file of a cluster on this machine.
func ReadKubeconfig(file string) ([]byte, error) {
	given, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrPermission) {
		return nil, errs.Denied.Errorf("%w", err).Hint("run this with sudo")
	}
	if err != nil {
		return nil, errs.NotFound.Errorf("%w", err).
			Hint("install k3s first, or name your cluster's file with --kubeconfig")
	}
	return given, nil
}

func checkCluster(ctx context.Context, kubeconfigFile string) (cluster, error) {
	given, err := ReadKubeconfig(kubeconfigFile)
	if err != nil {
		return cluster{}, err
	}
	check, kubeconfig, err := clusterops.CheckKubeconfig(ctx, kubeconfigFile, given)
	if err != nil {
		return cluster{}, err
	}
	if err := check.Err(); err != nil {
		return cluster{}, err
	}
	if builder.RestrictsUserNamespaces() {
		check.Warnings = append(check.Warnings,
			"AppArmor keeps this machine from building code; allow that with `"+builder.UserNamespacesFix+"`")
	}
	return cluster{server: check.Server, version: check.Version, warnings: check.Warnings, kubeconfig: kubeconfig}, nil
}
