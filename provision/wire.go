package provision

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/netip"
	"strings"

	"dodo/apps"
	"dodo/apps/builtin/auth"
	"dodo/apps/builtin/dns"
	"dodo/apps/builtin/dns/lookup"
	"dodo/apps/builtin/vpn"
	"dodo/apps/builtin/web"
	"dodo/deploy/render"
	"dodo/provision/alerts"
	"dodo/provision/appbackup"
	"dodo/provision/appdata"
	"dodo/provision/appedit"
	"dodo/provision/appops"
	"dodo/provision/appspec"
	"dodo/provision/appstatus"
	"dodo/provision/audit"
	"dodo/provision/authz"
	"dodo/provision/background"
	"dodo/provision/backup"
	"dodo/provision/builds"
	"dodo/provision/certificates"
	"dodo/provision/change"
	"dodo/provision/clusterops"
	"dodo/provision/clusters"
	"dodo/provision/dnsrecords"
	"dodo/provision/dnssync"
	"dodo/provision/doctor"
	"dodo/provision/domains"
	"dodo/provision/drift"
	"dodo/provision/envs"
	"dodo/provision/files"
	"dodo/provision/gitops"
	"dodo/provision/hosts"
	"dodo/provision/images"
	"dodo/provision/isolation"
	"dodo/provision/jobs"
	"dodo/provision/links"
	"dodo/provision/metrics"
	"dodo/provision/monitor"
	"dodo/provision/moves"
	"dodo/provision/offsite"
	"dodo/provision/people"
	"dodo/provision/plan"
	"dodo/provision/portal"
	"dodo/provision/privatenet"
	"dodo/provision/relay"
	"dodo/provision/release"
	"dodo/provision/secrets"
	"dodo/provision/sleep"
	"dodo/provision/snapshots"
	"dodo/provision/source"
	"dodo/provision/task"
	"dodo/provision/usage"
	"dodo/store"
	"dodo/store/image"
	"dodo/store/repo"
)

// parts are what the services are built from, and no command calls.
type parts struct {
	store       *store.Store
	repos       *repo.Repos
	catalog     *apps.Catalog
	engine      *task.Engine
	renderer    *render.Pool
	background  *background.Group
	revocations *authz.Revocations
	signIn      *auth.Service
	portal      *portal.Backend

	clusters   *clusters.Registry
	domains    *domains.Service
	relay      *relay.Service
	isolation  *isolation.Service
	images     *images.Service
	loader     *appspec.Loader
	data       *appdata.Service
	releases   *release.Steps
	appBackups *appbackup.Service
	changes    *change.Service
	editors    *appedit.Service
	snapshots  *snapshots.Service
	sleep      *sleep.Service
	monitor    *monitor.Service
}

// wire builds everything from the bottom up, and registers each package's steps.
func (s *Server) wire(st *store.Store, zones *dns.Zones) error {
	if err := s.wireBase(st, zones); err != nil {
		return err
	}
	s.wireChanges()
	s.wireDomains()
	s.wireApps()
	if err := s.wireNetwork(); err != nil {
		return err
	}
	s.wireEnvs()
	s.wireAdmin()
	// These need the private network, which needs the portal.
	s.portal.People, s.portal.Offsite = s.People, s.Offsite
	return nil
}

func (s *Server) wireBase(st *store.Store, zones *dns.Zones) error {
	base, err := domains.Normalize(s.config.BaseDomain)
	if err != nil {
		return fmt.Errorf("--base-domain: %w", err)
	}
	s.domains = &domains.Service{
		Store: st, Zones: zones, Base: base, GivenIPs: s.config.PublicIPs, Follow: s.config.Follow,
		World: lookup.World{Resolver: s.config.Resolver},
	}
	err = st.Update(func(tx *store.Tx) error {
		s.domains.RecallAddresses(tx)
		return s.domains.RecordBase(tx)
	})
	if err != nil {
		return err
	}
	s.repos, err = repo.Open(st.Dir())
	if err != nil {
		return err
	}
	s.catalog, err = apps.LoadCatalog(s.config.Catalog)
	if err != nil {
		return err
	}
	id, err := st.SecretOnce("id", func() ([]byte, error) { return []byte(strings.ToLower(rand.Text()[:10])), nil })
	if err != nil {
		return err
	}
	s.store, s.renderer, s.background = st, render.NewPool(), background.NewGroup()
	s.engine = task.New(st, task.Options{})
	s.engine.OnEnd(audit.JobEnded)
	s.domains.Register(s.engine)
	s.revocations = new(authz.Revocations)
	s.Authz = &authz.Service{Store: st, Audit: audit.NewLog(s.background.Context(), st), Revocations: s.revocations}
	s.Jobs = &jobs.Service{Store: st, Engine: s.engine}
	s.clusters = &clusters.Registry{
		Store: st, Renderer: s.renderer, Background: s.background,
		ServerID: string(id), AdvertiseURL: s.config.AdvertiseURL, PublicIP: s.domains.PublicIPs()[0],
		ImagePort: cmp.Or(s.config.ImagePort, DefaultImagePort),
	}
	s.images = &images.Service{
		Store: st, Engine: s.engine, Repos: s.repos, Images: image.Open(st.Dir()), Clusters: s.clusters,
		Background: s.background,
	}
	s.images.Register()
	s.Alerts = &alerts.Service{Store: st}
	return nil
}

// wireChanges builds the way from a commit to a release.
func (s *Server) wireChanges() {
	sources := &source.Service{Store: s.store, Repos: s.repos, Catalog: s.catalog, Mirror: s.config.ChartMirror}
	s.loader = &appspec.Loader{Store: s.store, Repos: s.repos, Sources: sources, Images: s.images}
	s.data = &appdata.Service{Store: s.store, Catalog: s.catalog, Loader: s.loader}
	s.isolation = &isolation.Service{Store: s.store, Clusters: s.clusters, Domains: s.domains}
	s.isolation.Register(s.engine)
	s.releases = &release.Steps{
		Store: s.store, Engine: s.engine, Clusters: s.clusters, Loader: s.loader, Isolation: s.isolation,
		Ports: s.config.Ports, Rights: s.revocations, Renderer: s.renderer, Images: s.images,
		Links: &links.Service{Store: s.store, Engine: s.engine, Loader: s.loader},
	}
	s.releases.Register()
	s.sleep = &sleep.Service{
		Store: s.store, Engine: s.engine, Jobs: s.Jobs, Clusters: s.clusters, Loader: s.loader, Releases: s.releases,
	}
	s.sleep.Register()
	staging := &appbackup.Staging{Store: s.store}
	s.snapshots = &snapshots.Service{
		Store: s.store, Alerts: s.Alerts, ServerID: s.clusters.ServerID, Scratch: staging.OutgoingDir(),
	}
	s.appBackups = &appbackup.Service{
		Store: s.store, Renderer: s.renderer, Loader: s.loader, Releases: s.releases, Images: s.images,
		Staging: staging, Snapshots: s.snapshots,
		ResticImage: cmp.Or(s.config.ResticImage, appbackup.DefaultResticImage),
	}
	s.appBackups.Register(s.engine)
	planner := &plan.Planner{
		Store: s.store, Engine: s.engine, Renderer: s.renderer, Clusters: s.clusters, Domains: s.domains,
		Sources: sources, Loader: s.loader, Data: s.data, Ports: s.config.Ports,
	}
	s.changes = &change.Service{
		Store: s.store, Repos: s.repos, Jobs: s.Jobs, Planner: planner, Sources: sources, Domains: s.domains,
		Background: s.background,
	}
	s.engine.OnEnd(change.RecordOutcome)
	s.editors = &appedit.Service{Store: s.store, Data: s.data, Loader: s.loader}
}

// wireDomains builds what connects domains and host names, and gets their certificates.
func (s *Server) wireDomains() {
	s.Providers = &dnssync.Service{Store: s.store, Domains: s.domains}
	s.Providers.Register()
	s.Certificates = &certificates.Service{
		Store: s.store, Engine: s.engine, Jobs: s.Jobs, Domains: s.domains, Clusters: s.clusters,
		Providers: s.Providers, Directory: s.config.ACME, Email: s.config.ACMEEmail, Limit: s.config.ACMELimit,
	}
	s.Certificates.Register()
	s.relay = &relay.Service{
		Store: s.store, Clusters: s.clusters, Domains: s.domains, Certificates: s.Certificates,
		HTTPAddress: s.config.RelayHTTP, HTTPSAddress: s.config.RelayHTTPS,
	}
	s.relay.Register(s.engine)
	s.Hosts = &hosts.Service{
		Store: s.store, Engine: s.engine, Jobs: s.Jobs, Clusters: s.clusters, Domains: s.domains,
		Certificates: s.Certificates, Releases: s.releases, Providers: s.Providers, Relay: s.relay,
	}
	s.Hosts.Register()
	s.releases.Hosts = s.Hosts
	s.DNS = &dnsrecords.Service{
		Store: s.store, Domains: s.domains, Changes: s.changes, Providers: s.Providers, Hosts: s.Hosts,
	}
}

// wireApps builds the commands on apps and on their repositories.
func (s *Server) wireApps() {
	s.Apps = &appops.Service{
		Store: s.store, Catalog: s.catalog, Jobs: s.Jobs, Clusters: s.clusters, Loader: s.loader, Data: s.data,
		Backups: s.appBackups, Changes: s.changes, Editors: s.editors,
		Repos: s.repos, Images: s.images, Releases: s.releases, Sleep: s.sleep,
	}
	s.Builds = &builds.Service{
		Store: s.store, Engine: s.engine, Repos: s.repos, Background: s.background, Jobs: s.Jobs, Clusters: s.clusters,
		Images: s.images, Loader: s.loader, Changes: s.changes, Editors: s.editors, Apps: s.Apps,
		Renderer: s.renderer, BuilderIdle: cmp.Or(s.config.BuilderIdle, DefaultBuilderIdle),
	}
	s.Builds.Register()
	s.releases.PrepareServices = s.Builds.PrepareServices
	s.Files = &files.Service{
		Store: s.store, Clusters: s.clusters, Image: cmp.Or(s.config.FilesImage, files.DefaultImage),
	}
	s.AppStatus = &appstatus.Service{
		Store: s.store, Engine: s.engine, Catalog: s.catalog, Clusters: s.clusters, Loader: s.loader, Hosts: s.Hosts,
		Sleep: s.sleep,
	}
	s.Usage = &usage.Service{Store: s.store, Clusters: s.clusters, Sleep: s.sleep, Background: s.background}
	s.Secrets = &secrets.Service{Store: s.store, Repos: s.repos, Changes: s.changes}
	s.Git = &gitops.Service{
		Store: s.store, Repos: s.repos, Renderer: s.renderer, Background: s.background, Jobs: s.Jobs,
		Data: s.data, Changes: s.changes,
	}
}

// wireNetwork builds sign-in, the portal and the private network.
func (s *Server) wireNetwork() (err error) {
	s.Network = &privatenet.Service{
		Store: s.store, Revocations: s.revocations, Domains: s.domains, Clusters: s.clusters, Apps: s.Apps,
		Listening: netip.MustParseAddrPort(s.config.VPN.LocalAddr().String()),
	}
	s.portal = &portal.Backend{
		Store: s.store, Authz: s.Authz, Jobs: s.Jobs, Clusters: s.clusters, Certificates: s.Certificates,
		Apps: s.Apps, Status: s.AppStatus, Network: s.Network, Images: s.images, Builds: s.Builds, Sleep: s.sleep,
		Visitors: s.relay, Secrets: s.Secrets, Usage: s.Usage,
	}
	if s.config.KubeconfigName != "" {
		s.portal.RequiredCluster = clusters.Default
	}
	s.signIn = auth.New(s.store, s.loader.ClientSecret, s.revocations.RecheckAfter)
	s.Network.Web = web.New(s.store, s.signIn, s.portal)
	s.Network.VPN, err = vpn.Start(s.store, s.config.VPN, s.Network.Answer)
	return err
}

// wireEnvs builds what makes environments and keeps them as they should be.
func (s *Server) wireEnvs() {
	s.People = &people.Service{Store: s.store, Authz: s.Authz, Rights: s.revocations, VPN: s.Network.VPN}
	s.Drift = &drift.Service{
		Store: s.store, Engine: s.engine, Jobs: s.Jobs, Clusters: s.clusters, Isolation: s.isolation,
		Certificates: s.Certificates, Loader: s.loader, Releases: s.releases, Relay: s.relay,
	}
	s.Drift.Register()
	s.Envs = &envs.Service{
		Store: s.store, Engine: s.engine, Repos: s.repos, Rights: s.revocations, Jobs: s.Jobs, Clusters: s.clusters,
		Domains: s.domains, People: s.People, SignIn: s.signIn, Changes: s.changes, Apps: s.AppStatus,
		Certificates: s.Certificates, Providers: s.Providers, Hosts: s.Hosts, Images: s.images,
		VPNEndpoint: privatenet.Endpoint(s.Network.Listening, s.domains.PublicIPs()),
	}
	s.Envs.Register()
}

// wireAdmin builds what is for server admins.
func (s *Server) wireAdmin() {
	s.ClusterOps = &clusterops.Service{
		Store: s.store, Engine: s.engine, Catalog: s.catalog, Jobs: s.Jobs, Clusters: s.clusters, Domains: s.domains,
		Loader: s.loader, Releases: s.releases, Staging: s.appBackups.Staging, Changes: s.changes, Editors: s.editors,
		Authz: s.Authz, Relay: s.relay,
	}
	s.ClusterOps.Register()
	s.Moves = &moves.Service{
		Store: s.store, Engine: s.engine, Jobs: s.Jobs, Clusters: s.clusters, Domains: s.domains, Relay: s.relay,
		Isolation: s.isolation, Certificates: s.Certificates, Releases: s.releases, Image: s.Files.Image,
		Rights: s.revocations,
	}
	s.Moves.Register()
	s.Backups = &backup.Service{
		Store: s.store, Repos: s.repos, Jobs: s.Jobs, Clusters: s.clusters, Apps: s.appBackups, Changes: s.changes,
		Images: s.images.Images, Schedule: s.config.Backups,
	}
	s.Offsite = &offsite.Service{
		Store: s.store, Engine: s.engine, Jobs: s.Jobs, Clusters: s.clusters, Snapshots: s.snapshots,
		Archives: s.Backups,
	}
	s.Offsite.Register()
	s.monitor = &monitor.Service{
		Store: s.store, Engine: s.engine, Clusters: s.clusters, Alerts: s.Alerts, Certificates: s.Certificates,
		Archives: s.Backups, Usage: s.Usage, Delay: cmp.Or(s.config.AlertDelay, monitor.DefaultDelay),
	}
	s.monitor.Register()
	s.Metrics = &metrics.Service{
		Store: s.store, Engine: s.engine, Clusters: s.clusters, Zones: s.domains.Zones,
		Certificates: s.Certificates, Backups: s.Backups, Usage: s.Usage,
	}
	s.Metrics.Register()
	s.Doctor = &doctor.Service{
		Store: s.store, Engine: s.engine, Repos: s.repos, Clusters: s.clusters, Domains: s.domains, Loader: s.loader,
		Changes: s.changes, Apps: s.AppStatus, ClusterOps: s.ClusterOps, Backups: s.Backups, Metrics: s.Metrics,
		Certificates: s.Certificates, DNS: s.DNS, Providers: s.Providers, Hosts: s.Hosts, Images: s.images,
		Relay: s.relay, HasACME: s.config.ACME != "", Listening: s.config.Listening,
	}
}
