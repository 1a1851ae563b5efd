// Package provision wires dodo's operations together, starts them and stops them. Each operation is in one of the
// packages below it, which docs/architecture.md maps.
package provision

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"time"

	"dodo/apps/builtin/certs"
	"dodo/apps/builtin/dns"
	"dodo/apps/builtin/dns/lookup"
	"dodo/deploy/kube"
	"dodo/provision/alerts"
	"dodo/provision/appops"
	"dodo/provision/appstatus"
	"dodo/provision/authz"
	"dodo/provision/background"
	"dodo/provision/backup"
	"dodo/provision/builds"
	"dodo/provision/certificates"
	"dodo/provision/clusterops"
	"dodo/provision/clusters"
	"dodo/provision/crashlogs"
	"dodo/provision/dnsrecords"
	"dodo/provision/dnssync"
	"dodo/provision/doctor"
	"dodo/provision/domains"
	"dodo/provision/drift"
	"dodo/provision/envs"
	"dodo/provision/files"
	"dodo/provision/gitops"
	"dodo/provision/hosts"
	"dodo/provision/jobs"
	"dodo/provision/metrics"
	"dodo/provision/moves"
	"dodo/provision/offsite"
	"dodo/provision/people"
	"dodo/provision/privatenet"
	"dodo/provision/release"
	"dodo/provision/secrets"
	"dodo/provision/usage"
	"dodo/store"
)

// maintenancePeriod is short enough, as nothing that maintain does is due more exactly than to the day.
const maintenancePeriod = time.Hour

const (
	// DefaultImagePort is below the node ports, and no well-known program's.
	DefaultImagePort = 8281
	// DefaultBuilderIdle keeps a builder for the next push, which as a rule follows soon.
	DefaultBuilderIdle = 5 * time.Minute
)

// Config is what the operator decides.
type Config struct {
	BaseDomain string
	PublicIPs  []netip.Addr
	Follow     domains.Follow
	// Resolver is where looks at the world's DNS start, and ACME the directory of a public CA, if any.
	Resolver        lookup.Resolver
	ACME, ACMEEmail string
	ACMELimit       certs.Limit
	Ports           release.PortRange
	// AdvertiseURL is where an ingress reaches dodo.
	AdvertiseURL string
	// RelayHTTP and RelayHTTPS are where dodo takes the visitors of clusters that have no address of their own.
	RelayHTTP, RelayHTTPS string
	// ImagePort is where nodes find dodo's images, and BuilderIdle how long a builder stays. Zero is the default.
	ImagePort   int
	BuilderIdle time.Duration
	// FilesImage, if it is set, takes the place of files.DefaultImage.
	FilesImage string
	// ResticImage does the same for appbackup.DefaultResticImage, and AlertDelay for monitor.DefaultDelay.
	ResticImage string
	AlertDelay  time.Duration
	// VPN is WireGuard's socket.
	VPN *net.UDPConn
	// Catalog is a folder of the operator's own apps.
	Catalog string
	// ChartMirror is a chart repository that stands in for those that the catalogue refers to.
	ChartMirror string
	Backups     backup.Schedule
	// Listening are the addresses that must be reached from outside, by their flags.
	Listening map[string]netip.AddrPort
	// Kubeconfig, if there is one, registers the cluster named default.
	Kubeconfig     []byte
	KubeconfigName string
}

// Services are the operations that commands call, each with an authz.Actor.
type Services struct {
	Authz        *authz.Service
	People       *people.Service
	Jobs         *jobs.Service
	Envs         *envs.Service
	Apps         *appops.Service
	Builds       *builds.Service
	Files        *files.Service
	AppStatus    *appstatus.Service
	Secrets      *secrets.Service
	Git          *gitops.Service
	Drift        *drift.Service
	DNS          *dnsrecords.Service
	Providers    *dnssync.Service
	Hosts        *hosts.Service
	Certificates *certificates.Service
	Network      *privatenet.Service
	ClusterOps   *clusterops.Service
	Moves        *moves.Service
	Backups      *backup.Service
	Offsite      *offsite.Service
	Alerts       *alerts.Service
	Usage        *usage.Service
	Metrics      *metrics.Service
	Doctor       *doctor.Service
}

// Server is the services with all that runs behind them.
type Server struct {
	Services
	parts
	config Config
}

// Start resumes unfinished work and begins to look after everything in the store.
func Start(config Config, st *store.Store, zones *dns.Zones) (*Server, error) {
	s := &Server{config: config}
	if err := s.wire(st, zones); err != nil {
		return nil, err
	}
	if err := s.start(); err != nil {
		s.Stop(context.Background())
		return nil, err
	}
	return s, nil
}

func (s *Server) start() error {
	ctx := s.background.Context()
	for _, step := range []func() error{
		func() error { return os.RemoveAll(s.appBackups.Staging.OutgoingDir()) },
		s.changes.CreateInfra,
		s.registerKubeconfig,
		s.clusters.ConnectAll,
		s.engine.Start,
		s.ClusterOps.BootstrapDue,
		s.domains.Start,
		func() error { return s.changes.AdoptAll(ctx) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	background.LogError(ctx, s.monitor.Started()) // a full disk must not keep dodo from starting
	s.clusters.RunOnEach(s.Drift.Control)
	s.clusters.RunOnEach(crashlogs.Keeper{Store: s.store}.Watch)
	s.clusters.RunOnEach(s.clusters.RemoveOrphans(time.Now()))
	s.clusters.RunOnEach(s.relay.KeepProbing)
	s.background.KeepRunning(s.relay.Listen)
	s.background.KeepRunning(s.maintain)
	s.background.KeepRunning(s.domains.WatchWays)
	s.background.KeepRunning(s.Providers.Watch)
	s.background.KeepRunning(s.Hosts.Watch)
	s.background.KeepRunning(s.sleep.Watch)
	s.background.KeepRunning(s.Offsite.KeepSchedule)
	s.background.KeepRunning(s.Alerts.Deliver)
	s.background.KeepRunning(s.monitor.Watch)
	if s.config.Follow.IsOn() {
		s.background.KeepRunning(s.domains.FollowAddress)
	}
	if s.config.ACME != "" {
		s.background.KeepRunning(s.Certificates.KeepTrusted)
	}
	if s.config.Backups.Dir != "" {
		s.background.KeepRunning(s.Backups.KeepSchedule)
	}
	return nil
}

func (s *Server) registerKubeconfig() error {
	if s.config.KubeconfigName == "" {
		return nil
	}
	given, err := kube.ReadKubeconfig(s.config.KubeconfigName, s.config.Kubeconfig)
	if err != nil {
		return fmt.Errorf("--kubeconfig %w", err)
	}
	return clusters.RegisterDefault(s.store, given)
}

// maintain renews what expires, and prunes what is old.
func (s *Server) maintain(ctx context.Context) {
	for {
		background.LogError(ctx, errors.Join(
			s.domains.AdvanceRollovers(ctx),
			s.domains.Zones.Renew(),
			s.Certificates.RenewDue(),
			s.Authz.Audit.Prune(),
			s.appBackups.Staging.Prune(),
			s.signIn.Prune(),
			s.Network.VPN.SaveHandshakes(),
			s.engine.Prune(time.Now().Add(-jobs.Life)),
			s.changes.ReclaimRoom(ctx),
			s.images.CollectAll(ctx),
			s.Moves.SettleAll(),
		))
		if !background.Sleep(ctx, maintenancePeriod) {
			return
		}
	}
}

// ServeWeb answers the clusters' ingresses on a listener, until Stop.
func (s *Server) ServeWeb(l net.Listener) error { return s.Network.Web.Serve(l) }

// Stop interrupts all work, to be resumed by the next Start.
func (s *Server) Stop(ctx context.Context) {
	background.LogError(s.background.Context(), s.Network.VPN.SaveHandshakes())
	background.LogError(s.background.Context(), s.monitor.Stopped())
	s.Network.VPN.Close()
	s.Network.Web.Close()
	s.engine.Stop(ctx)
	s.background.Stop()
	s.renderer.Close()
	s.clusters.Close()
}
