package setup

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"dodo/deploy"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

const (
	// K3sKubeconfig is where k3s keeps its admin's credentials.
	K3sKubeconfig = "/etc/rancher/k3s/k3s.yaml"
	// K3sVersion is of the Kubernetes line that the tests run.
	K3sVersion = "v1.34.9+k3s1"

	// maxInstaller is some thirty times the script's size.
	maxInstaller    = 1 << 20
	downloadTimeout = time.Minute
	// installTimeout covers k3s's 80 MB on a slow line. Its installer would wait for ever for a k3s that cannot start.
	installTimeout = 15 * time.Minute
	// usableTimeout covers the images that k3s pulls before it has Traefik.
	usableTimeout  = 10 * time.Minute
	usableInterval = 2 * time.Second
)

// K3sInstaller is its makers' script as it was in that release. It checks the checksum of what it downloads.
var K3sInstaller = "https://raw.githubusercontent.com/k3s-io/k3s/" +
	strings.ReplaceAll(K3sVersion, "+", "%2B") + "/install.sh"

// otherClusters are files that show a machine to be a cluster's node already.
var otherClusters = []string{
	"/etc/systemd/system/k3s-agent.service", "/etc/kubernetes/kubelet.conf",
	"/etc/rancher/rke2", "/var/snap/microk8s", "/var/lib/k0s",
}

// k3sPorts are taken with packet filters, so k3s would draw a web server's visitors away, and report nothing.
var k3sPorts = []uint16{80, 443}

func (m machine) has(name string) bool {
	_, err := os.Stat(m.path(name))
	return err == nil
}

// checkBare refuses to put k3s on a machine that has a cluster already, or whose dodo has.
func (m machine) checkBare(s *settings) error {
	const useFlag = "name the file with its admin's credentials, with --kubeconfig"
	if m.has("/etc/systemd/system/k3s.service") {
		return errs.Unavailable.Errorf("k3s is installed, but has not written %s", K3sKubeconfig).
			Hint("`journalctl -u k3s` says why. Start it with `systemctl start k3s`, and run this again")
	}
	if i := slices.IndexFunc(otherClusters, m.has); i >= 0 {
		return errs.Conflict.Errorf("this machine belongs to a cluster, as it has %s", otherClusters[i]).Hint(useFlag)
	}
	if s.has("BASE_DOMAIN") && store.Exists(m.dataFolder(s)) {
		return errs.Conflict.Errorf("dodo is set up already, with a cluster that is no k3s on this machine").
			Hint(useFlag)
	}
	return nil
}

// checkFitForK3s finds what would make k3s's installer fail, or do harm.
func checkFitForK3s(ports []uint16) error {
	_, noCurl := exec.LookPath("curl")
	_, noWget := exec.LookPath("wget")
	if noCurl != nil && noWget != nil {
		return errs.NotFound.Errorf("k3s's installer needs curl or wget").Hint("install one, and run this again")
	}
	for _, port := range ports {
		all := listener{addr: netip.AddrPortFrom(netip.IPv4Unspecified(), port), protocols: []string{"tcp"}}
		if all.isTaken() {
			return errs.Conflict.Errorf("another program listens on port %d, which k3s would take over", port).
				Hint("stop it (`ss -lntup` names it), or name a cluster elsewhere with --kubeconfig")
		}
	}
	return nil
}

// installK3s downloads all of the installer before it runs any of it.
func installK3s(ctx context.Context, client *http.Client, url string, console Console) error {
	console.say("\nInstalling k3s %s with %s", K3sVersion, url)
	script, err := download(ctx, client, url)
	if err != nil {
		return errs.Unavailable.Errorf("cannot download k3s's installer, and nothing was changed: %w", err).
			Hint("try again, or install k3s as https://docs.k3s.io/quick-start describes")
	}
	ctx, cancel := context.WithTimeout(ctx, installTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-s", "-", "server")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(script), console.out, console.out
	cmd.Env = append(slices.DeleteFunc(os.Environ(), steersInstaller), "INSTALL_K3S_VERSION="+K3sVersion)
	cmd.WaitDelay = time.Second
	if err := cmd.Run(); err != nil {
		if ctx.Err() != nil {
			err = fmt.Errorf("it had not ended after %s", installTimeout)
		}
		return errs.Unavailable.Errorf("k3s's installer failed (%w), and dodo is not set up", err).
			Hint("its words above or `journalctl -u k3s` say why. Mend that, and run this again")
	}
	return nil
}

// steersInstaller holds for the variables that would have it install something other than what was shown.
func steersInstaller(variable string) bool {
	return strings.HasPrefix(variable, "K3S_") || strings.HasPrefix(variable, "INSTALL_K3S_") ||
		strings.HasPrefix(variable, "ARCH=")
}

func download(ctx context.Context, client *http.Client, url string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	resp, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.Request.URL.Scheme != "https" {
		return nil, fmt.Errorf("%s leads to an address without TLS", url)
	}
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answers %d %s", url, resp.StatusCode, http.StatusText(resp.StatusCode))
	}
	script, err := io.ReadAll(io.LimitReader(resp.Body, maxInstaller+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", url, err)
	}
	if len(script) > maxInstaller || !bytes.HasPrefix(script, []byte("#!")) {
		return nil, fmt.Errorf("%s is not a script of at most %s", url, text.Size(maxInstaller))
	}
	return script, nil
}

// awaitK3s waits for the storage class and the Traefik that k3s makes some time after its API server is up. A
// bootstrap that came before them would install a second Traefik.
func awaitK3s(ctx context.Context, kubeconfigFile string, timeout time.Duration, console Console) (cluster, error) {
	var awaited string
	probe := func() (cluster, error) {
		found, lacking, err := probeK3s(ctx, kubeconfigFile)
		if err != nil && lacking != awaited {
			awaited = lacking
			console.say("Waiting for k3s's %s.", awaited)
		}
		return found, err
	}
	found, err := backoff.Retry(ctx, probe,
		backoff.WithBackOff(backoff.NewConstantBackOff(usableInterval)), backoff.WithMaxElapsedTime(timeout))
	if err != nil {
		return cluster{}, errs.Unavailable.
			Errorf("k3s is installed, but its %s did not come within %s (%s)",
				awaited, timeout, text.Line(errs.ReportOf(err).Error)).
			Hint("`journalctl -u k3s` and `k3s kubectl get pods -A` say why. Mend that, and run this again")
	}
	return found, nil
}

// probeK3s returns the cluster, or else the first part that it lacks.
func probeK3s(ctx context.Context, kubeconfigFile string) (_ cluster, lacking string, _ error) {
	found, err := checkCluster(ctx, kubeconfigFile)
	if err != nil {
		return cluster{}, "API server", err
	}
	conn, err := deploy.Connect("to wait for", found.kubeconfig, nil, nil)
	if err != nil {
		return cluster{}, "API server", err
	}
	defer conn.Kube.Close()
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	hasStorage, err := conn.Kube.HasDefaultStorageClass(ctx)
	if err := orMissing(hasStorage, err); err != nil {
		return cluster{}, "storage class", err
	}
	_, hasTraefik, err := conn.Ingress.FindController(ctx)
	if err := orMissing(hasTraefik, err); err != nil {
		return cluster{}, "Traefik", err
	}
	return found, "", nil
}

func orMissing(found bool, err error) error {
	if err == nil && !found {
		return errs.NotFound.Errorf("the cluster has none")
	}
	return err
}
