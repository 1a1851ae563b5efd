package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"dodo/apps/builtin/certs"
	"dodo/provision"
	"dodo/sshapp"
)

type serveFlags struct {
	dataFlags
	adminKey, kubeconfig, baseDomain string
	sshListen, httpListen, acme      string
	advertise, vpnListen             string
	catalog, email, mirror           string
	sshAddress                       hostPort
	metricsListen                    string
	backups                          provision.Schedule
	log                              logFlags
	ports                            portRange
	dns                              dnsFlags
	publicIPs                        sshapp.Addresses
}

func serveCommand() *cobra.Command {
	// This is the range that Kubernetes gives node ports from.
	f := serveFlags{ports: portRange{First: 30000, Last: 32767}}
	cmd := command("serve", "Run the server", f.serve)
	cmd.Long = "Run the server. Each flag is also a variable: --ssh-listen is DODO_SSH_LISTEN."
	flags := cmd.Flags()
	f.add(flags)
	flags.StringVar(&f.adminKey, "admin-key", "", "a `file` of public keys for the user admin, read while no admin exists (default: ~/.ssh/id_*.pub, else a new pair)")
	flags.StringVar(&f.sshListen, "ssh-listen", "127.0.0.1:2222", "the `address` for SSH and git")
	flags.Var(&f.sshAddress, "ssh-address", "the `host[:port]` that invitations name (default: from --ssh-listen and --public-ip)")
	f.dns.add(flags)
	flags.StringVar(&f.acme, "acme-directory", "", "get trusted certificates from this `URL`, or letsencrypt or letsencrypt-staging; this accepts the CA's terms")
	flags.StringVar(&f.email, "acme-email", "", "the `address` that the CA may write to, for environments that name none")
	flags.StringVar(&f.httpListen, "http-listen", "127.0.0.1:8280", "the `address` for the ingress, which brings the portal and sign-in here, and for /readyz")
	flags.StringVar(&f.advertise, "advertise-url", "", "the `URL` at which the ingress reaches that; with https, dodo ends TLS there itself (default: from --http-listen)")
	flags.StringVar(&f.vpnListen, "vpn-listen", "127.0.0.1:51820", "the UDP `address` for WireGuard")
	flags.Var(&f.publicIPs, "public-ip", "what public names resolve to; repeatable (default 127.0.0.1)")
	flags.StringVar(&f.baseDomain, "base-domain", "dodo.test", "an environment with no domain of its own gets NAME.`domain`")
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "register the cluster in this `file` as default, and bootstrap it")
	flags.Var(&f.ports, "port-range", "where published ports come from; it must lie within the cluster's node ports")
	flags.StringVar(&f.catalog, "catalog", "", "a `folder` of your own catalogue apps, one folder each")
	flags.StringVar(&f.mirror, "chart-mirror", "", "the `URL` of a chart repository that stands in for the makers' own, for infrastructure apps")
	flags.StringVar(&f.metricsListen, "metrics-listen", "", "serve Prometheus metrics at /metrics on this `address`")
	addBackupFlags(flags, &f.backups)
	f.log.add(flags)
	return cmd
}

func (f *serveFlags) config() (config provision.Config, err error) {
	if len(f.publicIPs) == 0 {
		f.publicIPs = sshapp.Addresses{netip.MustParseAddr("127.0.0.1")}
	}
	config = provision.Config{BaseDomain: f.baseDomain, PublicIPs: f.publicIPs, Ports: provision.PortRange(f.ports), Catalog: f.catalog, KubeconfigName: f.kubeconfig}
	config.ACMEEmail, config.ChartMirror, config.Backups = f.email, f.mirror, f.backups
	if err := cmp.Or(f.log.apply(), f.backups.Check()); err != nil {
		return config, err
	}
	if config.ACME = certs.Directory(f.acme); f.acme != "" && !strings.HasPrefix(config.ACME, "https://") {
		return config, errors.New("--acme-directory: give an https URL, letsencrypt or letsencrypt-staging")
	}
	if err := provision.CheckAdvertiseURL(f.advertise); f.advertise != "" && err != nil {
		return config, fmt.Errorf("--advertise-url: %w", err)
	}
	if config.Resolver, err = f.dns.readResolver(); err != nil {
		return config, err
	}
	if f.kubeconfig != "" {
		if config.Kubeconfig, err = os.ReadFile(f.kubeconfig); err != nil {
			return config, fmt.Errorf("--kubeconfig: %w", err)
		}
	}
	return config, nil
}

func (f *serveFlags) serve() error {
	signaled, restore := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer restore()
	// The heap is small, so collecting half as often costs little memory.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(200)
	}
	config, err := f.config()
	if err != nil {
		return err
	}
	st, err := f.open()
	if err != nil {
		return err
	}
	running := &parts{failed: make(chan error, 3)}
	if err = running.start(f, config, st); err == nil {
		select {
		case <-signaled.Done():
			slog.Info("stopping; unfinished jobs go on at the next start")
		case err = <-running.failed:
		}
	}
	restore() // a second signal ends the process at once
	running.stop()
	return errors.Join(err, st.Close())
}

// reach is where clients are told to find the SSH server.
func (f *serveFlags) reach(listening net.Addr) sshapp.Config {
	bound := netip.MustParseAddrPort(listening.String())
	host := bound.Addr()
	if host.IsUnspecified() {
		host = f.publicIPs[0]
	}
	return sshapp.Config{Version: version, Host: cmp.Or(f.sshAddress.host, host.String()), Port: int(cmp.Or(f.sshAddress.port, bound.Port()))}
}
