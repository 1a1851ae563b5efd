package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"dodo/apps/builtin/certs"
	"dodo/cmd/dodo/internal/flagvalue"
	"dodo/provision"
	"dodo/provision/appbackup"
	"dodo/provision/backup"
	"dodo/provision/clusters"
	"dodo/provision/domains"
	"dodo/provision/files"
	"dodo/provision/monitor"
	"dodo/provision/release"
	"dodo/sshapp"
	"dodo/store/util/errs"
)

type serveFlags struct {
	data dataFlags
	dns  dnsFlags
	log  logFlags

	sshListen, httpListen, vpnListen, metricsListen string

	relayHTTP, relayHTTPS string

	sshAddress   flagvalue.HostPort
	advertiseURL string
	publicIPs    sshapp.Addresses
	follow       domains.Follow
	ports        flagvalue.PortRange

	adminKey, kubeconfig, baseDomain    string
	acmeDirectory, acmeEmail, acmeLimit string
	catalog, chartMirror                string
	backups                             backup.Schedule

	imagePort   uint16
	builderIdle time.Duration
	filesImage  string
	resticImage string
	alertDelay  time.Duration
}

func serveCommand() *cobra.Command {
	// This is the range that Kubernetes gives node ports from.
	f := serveFlags{ports: flagvalue.PortRange{First: 30000, Last: 32767}}
	cmd := command("serve", "Run the server", f.serve)
	cmd.Long = "Run the server. Each flag is also a variable: --ssh-listen is DODO_SSH_LISTEN."
	flags := cmd.Flags()
	f.data.add(flags)
	f.dns.add(flags)
	f.log.add(flags)
	f.addNetworkFlags(flags)
	f.addBackupFlags(flags)
	flags.StringVar(&f.adminKey, "admin-key", "",
		"a `file` of public keys for the user admin, read while no admin exists "+
			"(default: ~/.ssh/id_*.pub, else a new pair)")
	flags.StringVar(&f.acmeDirectory, "acme-directory", "",
		"get trusted certificates from this `URL`, or letsencrypt or letsencrypt-staging; this accepts the CA's terms")
	flags.StringVar(&f.acmeEmail, "acme-email", "",
		"the `address` that the CA may write to, for environments that name none")
	flags.StringVar(&f.acmeLimit, "acme-limit", "",
		"the new certificates a week that the CA gives a registered domain, as `count[/period]` or none "+
			"(default: 50 at letsencrypt, else none)")
	flags.StringVar(&f.baseDomain, "base-domain", "dodo.test",
		"an environment with no domain of its own gets NAME.`domain`")
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "register the cluster in this `file` as default, and bootstrap it")
	flags.StringVar(&f.catalog, "catalog", "", "a `folder` of your own catalogue apps, one folder each")
	flags.StringVar(&f.chartMirror, "chart-mirror", "",
		"the `URL` of a chart repository that stands in for the makers' own, for infrastructure apps")
	flags.Uint16Var(&f.imagePort, "image-port", provision.DefaultImagePort,
		"a `port` that is free on each node's loopback, where it finds the images that dodo keeps")
	flags.DurationVar(&f.builderIdle, "builder-idle", provision.DefaultBuilderIdle,
		"how long a builder stays after a build")
	flags.StringVar(&f.filesImage, "files-image", files.DefaultImage,
		"the `image` that serves sftp, scp and rsync on a volume: Alpine with its packages openssh and rsync")
	flags.DurationVar(&f.alertDelay, "alert-delay", monitor.DefaultDelay,
		"how long an app or a cluster is down before that is an alert")
	return cmd
}

func (f *serveFlags) addNetworkFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.sshListen, "ssh-listen", "127.0.0.1:2222", "the `address` for SSH and git")
	flags.Var(&f.sshAddress, "ssh-address",
		"the `host[:port]` that invitations name (default: from --ssh-listen and --public-ip)")
	flags.StringVar(&f.httpListen, "http-listen", "127.0.0.1:8280",
		"the `address` for the ingress, which brings the portal and sign-in here, and for /readyz")
	flags.StringVar(&f.advertiseURL, "advertise-url", "",
		"the `URL` at which the ingress reaches that; with https, dodo ends TLS there itself "+
			"(default: from --http-listen)")
	flags.StringVar(&f.relayHTTP, "relay-http-listen", "",
		"the `address` for the visitors of a joined cluster, if no cluster has this machine's port 80 "+
			"(default: port 80 of --ssh-listen)")
	flags.StringVar(&f.relayHTTPS, "relay-https-listen", "",
		"the same `address` for HTTPS, whose host also takes published ports (default: port 443 of --ssh-listen)")
	flags.StringVar(&f.vpnListen, "vpn-listen", "127.0.0.1:51820", "the UDP `address` for WireGuard")
	flags.StringVar(&f.metricsListen, "metrics-listen", "", "serve Prometheus metrics at /metrics on this `address`")
	flags.Var(&f.publicIPs, "public-ip", "what public names resolve to; repeatable (default 127.0.0.1)")
	flags.StringSliceVar(&f.follow.URLs, "public-ip-from", nil,
		"follow a changing address, which this `URL` answers with; give one for IPv4 and one for IPv6")
	flags.DurationVar(&f.follow.Every, "public-ip-every", time.Minute, "how often to ask for it")
	flags.Var(&f.ports, "port-range", "where published ports come from; it must lie within the cluster's node ports")
}

func (f *serveFlags) addBackupFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.backups.Dir, "backup-dir", "",
		"write backups, with the apps' data, to this `folder`; each pauses one app at a time")
	flags.DurationVar(&f.backups.Every, "backup-every", 24*time.Hour, "how often, counted from midnight UTC")
	flags.IntVar(&f.backups.Keep, "backup-keep", 7, "how many backups to keep")
	flags.StringSliceVar(&f.backups.Recipients, "backup-recipient", nil,
		"encrypt them to this age or SSH public `key`; repeatable (default: the server admins' keys)")
	flags.StringVar(&f.resticImage, "restic-image", appbackup.DefaultResticImage,
		"the `image` that copies volumes to and from backup targets: busybox, and restic 0.17 or newer")
}

// publicAddresses returns what public names resolve to.
func (f *serveFlags) publicAddresses() []netip.Addr {
	if len(f.publicIPs) == 0 {
		return []netip.Addr{netip.MustParseAddr("127.0.0.1")}
	}
	return f.publicIPs
}

// config checks the flags, and returns all the configuration that is known before dodo listens.
func (f *serveFlags) config() (provision.Config, error) {
	if err := f.backups.Check(); err != nil {
		return provision.Config{}, err
	}
	if err := f.follow.Check(); err != nil {
		return provision.Config{}, err
	}
	if f.alertDelay < time.Second {
		return provision.Config{}, errs.Invalid.Errorf("--alert-delay is a second or more, such as 1m")
	}
	acme := certs.Directory(f.acmeDirectory)
	if f.acmeDirectory != "" && !strings.HasPrefix(acme, "https://") {
		return provision.Config{}, errs.Invalid.Errorf(
			"--acme-directory: give an https URL, letsencrypt or letsencrypt-staging")
	}
	limit, err := certs.ParseLimit(f.acmeLimit, acme)
	if err != nil {
		return provision.Config{}, errs.Invalid.Errorf("--acme-limit: %w", err)
	}
	if f.advertiseURL != "" {
		if err := clusters.CheckAdvertiseURL(f.advertiseURL); err != nil {
			return provision.Config{}, errs.Invalid.Errorf("--advertise-url: %w", err)
		}
	}
	resolver, err := f.dns.readResolver()
	if err != nil {
		return provision.Config{}, err
	}
	relayHTTP, httpErr := f.relayAddress("relay-http-listen", f.relayHTTP, "80")
	relayHTTPS, httpsErr := f.relayAddress("relay-https-listen", f.relayHTTPS, "443")
	if err := cmp.Or(httpErr, httpsErr); err != nil {
		return provision.Config{}, err
	}
	var kubeconfig []byte
	if f.kubeconfig != "" {
		kubeconfig, err = os.ReadFile(f.kubeconfig)
		if err != nil {
			return provision.Config{}, errs.Invalid.Errorf("--kubeconfig: %w", err)
		}
	}
	return provision.Config{
		BaseDomain:     f.baseDomain,
		PublicIPs:      f.publicAddresses(),
		Follow:         f.follow,
		Ports:          release.PortRange(f.ports),
		RelayHTTP:      relayHTTP,
		RelayHTTPS:     relayHTTPS,
		Catalog:        f.catalog,
		ChartMirror:    f.chartMirror,
		Kubeconfig:     kubeconfig,
		KubeconfigName: f.kubeconfig,
		ACME:           acme,
		ACMEEmail:      f.acmeEmail,
		ACMELimit:      limit,
		Resolver:       resolver,
		Backups:        f.backups,
		ImagePort:      int(f.imagePort),
		BuilderIdle:    f.builderIdle,
		FilesImage:     f.filesImage,
		ResticImage:    f.resticImage,
		AlertDelay:     f.alertDelay,
	}, nil
}

// relayAddress returns a flag's value or, with none, a port at the address where agents find dodo too.
func (f *serveFlags) relayAddress(flag, given, port string) (string, error) {
	if given == "" {
		host, _, _ := net.SplitHostPort(f.sshListen) // listening tells of a bad one
		return net.JoinHostPort(host, port), nil
	}
	if _, err := net.ResolveTCPAddr("tcp", given); err != nil {
		return "", errs.Invalid.Errorf("--%s: %w", flag, err).Hint("write it like 0.0.0.0:%s", port)
	}
	return given, nil
}

// sshConfig says where clients are told to find the SSH server.
func (f *serveFlags) sshConfig(listening net.Addr) sshapp.Config {
	bound := netip.MustParseAddrPort(listening.String())
	host := bound.Addr()
	if host.IsUnspecified() {
		host = f.publicAddresses()[0]
	}
	return sshapp.Config{
		Version: version,
		Host:    cmp.Or(f.sshAddress.Host, host.String()),
		Port:    int(cmp.Or(f.sshAddress.Port, bound.Port())),
	}
}

func (f *serveFlags) serve() error {
	signaled, restoreSignals := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer restoreSignals()
	paceCollector()
	if err := f.log.apply(); err != nil {
		return err
	}
	config, err := f.config()
	if err != nil {
		return err
	}
	st, err := f.data.open()
	if err != nil {
		return err
	}
	running := newServers()
	stop := func(cause error) error {
		restoreSignals() // a second signal ends the process at once
		running.stop()
		return errors.Join(cause, st.Close())
	}
	if err := running.start(f, config, st); err != nil {
		return stop(err)
	}
	select {
	case <-signaled.Done():
		slog.Info("stopping; unfinished jobs go on at the next start")
		return stop(nil)
	case err := <-running.failed:
		return stop(err)
	}
}
