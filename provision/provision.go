// Package provision is what each operation does, as a tree of tasks, and who
// may do it. Every front door reaches it through an Actor.
package provision

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"dodo/apps"
	"dodo/apps/builtin/auth"
	"dodo/apps/builtin/dns"
	"dodo/apps/builtin/vpn"
	"dodo/apps/builtin/web"
	"dodo/deploy/render"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/repo"
)

// Config is what the operator decides.
type Config struct {
	BaseDomain string
	PublicIPs  []netip.Addr
	// Resolver is where delegation checks start, and ACME the directory of a public CA, if any.
	Resolver        dns.Resolver
	ACME, ACMEEmail string
	Ports           PortRange
	// AdvertiseURL is where an ingress reaches dodo.
	AdvertiseURL string
	// VPN is WireGuard's socket.
	VPN *net.UDPConn
	// Catalog is a folder of the operator's own apps.
	Catalog string
	// ChartMirror is a chart repository that stands in for those that the catalogue refers to.
	ChartMirror string
	Backups     Schedule
	// Listening are the addresses that must be reached from outside, by their flags.
	Listening map[string]netip.AddrPort
	// Kubeconfig, if there is one, registers the cluster named default.
	Kubeconfig     []byte
	KubeconfigName string
}

// Service runs the operations.
type Service struct {
	config   Config
	store    *store.Store
	repos    *repo.Repos
	zones    *dns.Zones
	catalog  *apps.Catalog
	engine   *task.Engine
	renderer *render.Pool
	signIn   *auth.Service
	web      *web.Server
	vpn      *vpn.Server
	// id tells this dodo's objects in a cluster from another's.
	id string

	mu        sync.Mutex
	clusters  map[string]*cluster
	jobsEnded map[string]int64

	// removingRepo keeps every repository in place while a backup takes its snapshot.
	removingRepo sync.RWMutex

	lastPacked atomic.Pointer[packedChart]
	// guarded holds a channel for each command or connection that depends on rights.
	guarded sync.Map
	// adopting names the repositories whose head waits for room on the disk to get its job.
	adopting sync.Map
	// streams holds the connections that wait for a backup.
	streams sync.Map
	// delegations fires when a domain is found delegated, and newDomains when one may need a certificate.
	delegations alarm
	newDomains  chan struct{}
	// infraApplied fires when an infrastructure app may have become ready.
	infraApplied alarm
	// strangers and visitors bound the refusals that the audit log takes from outside and from portals.
	strangers, visitors *rate.Limiter

	// started is closed once Start has resumed the jobs.
	started    chan struct{}
	life       context.Context
	stop       context.CancelFunc
	background sync.WaitGroup
}

// Start resumes unfinished work and begins to look after everything in the store.
func Start(config Config, st *store.Store, zones *dns.Zones) (s *Service, err error) {
	s = &Service{config: config, store: st, zones: zones, renderer: render.NewPool(), clusters: map[string]*cluster{}, jobsEnded: map[string]int64{}}
	if s.config.BaseDomain, err = normalizeDomain(config.BaseDomain); err != nil {
		return nil, fmt.Errorf("--base-domain: %w", err)
	}
	if err := st.Update(s.settleBase); err != nil {
		return nil, err
	}
	if s.repos, err = repo.Open(st.Dir()); err != nil {
		return nil, err
	}
	if s.catalog, err = apps.LoadCatalog(config.Catalog); err != nil {
		return nil, err
	}
	s.newDomains, s.started = make(chan struct{}, 1), make(chan struct{})
	s.strangers, s.visitors = rate.NewLimiter(rate.Every(10*time.Second), 100), rate.NewLimiter(rate.Every(10*time.Second), 100)
	s.life, s.stop = context.WithCancel(context.Background())
	s.engine = task.New(st, task.Options{})
	s.engine.OnEnd(s.jobEnded)
	if err := s.startBuiltins(); err != nil {
		return nil, err
	}
	s.handleEnvSteps()
	s.handleAppSteps()
	s.handleClusterSteps()
	if err := errors.Join(os.RemoveAll(s.outgoing()), s.createInfra(), s.connectClusters()); err != nil {
		return nil, err
	}
	for _, step := range []func() error{s.engine.Start, s.bootstrapClusters, s.startZones, s.catchUp} {
		if err := step(); err != nil {
			s.Stop(s.life)
			return nil, err
		}
	}
	s.keepRunning(s.maintain)
	if config.ACME != "" {
		s.keepRunning(s.keepTrusted)
	}
	if config.Backups.Dir != "" {
		s.keepRunning(s.keepBackups)
	}
	close(s.started)
	return s, nil
}

func (s *Service) startBuiltins() error {
	id, err := s.store.SecretOnce("id", func() ([]byte, error) { return []byte(strings.ToLower(rand.Text()[:10])), nil })
	if err != nil {
		return err
	}
	s.id, s.signIn = string(id), auth.New(s.store, s.clientSecret, s.rightsChanged)
	// Connecting a cluster needs it inside a transaction, where it cannot be made.
	if _, err := s.doorCertificate(); err != nil {
		return err
	}
	s.web = web.New(s.store, s.signIn, webBackend{s})
	s.vpn, err = vpn.Start(s.store, s.config.VPN, s.answerDevice)
	return err
}

// ServeWeb answers the clusters' ingresses on a listener, until Stop.
func (s *Service) ServeWeb(l net.Listener) error { return s.web.Serve(l) }

// Stop interrupts all work, to be resumed by the next Start.
func (s *Service) Stop(ctx context.Context) {
	s.complain(s.vpn.SaveHandshakes())
	s.vpn.Close()
	s.web.Close()
	s.engine.Stop(ctx)
	s.stop()
	s.background.Wait()
	s.renderer.Close()
	for _, c := range s.allClusters() {
		c.Kube.Close()
	}
}

// jobEnded records what the end of a job means for the things that it was about.
func (s *Service) jobEnded(tx *store.Tx, job task.Job) {
	auditJobEnd(tx, job)
	recordOutcome(tx, job)
	tx.AfterCommit(func() { s.dropSpoolsOf(job) })
	tx.AfterCommit(func() { s.countEnd(job) })
	if job.State != task.Done || job.Retries > 0 {
		markFailedApps(tx, job)
	}
	env, _ := store.Envs.Get(tx, job.Subject)
	if env.Job == job.ID && env.State == store.EnvCreating {
		env.State = store.EnvFailed
		store.Envs.Put(tx, env.Name, env)
	}
	for t := range job.All() {
		if t.Kind == string(zoneKeyStep) || t.Kind == string(orderStep) {
			tx.AfterCommit(func() { nudge(s.newDomains) })
		}
	}
	if job.Scope == InfraName {
		tx.AfterCommit(func() {
			s.infraApplied.fire()
			for _, c := range s.allClusters() {
				c.patrol.mark(InfraName)
			}
		})
	}
	// The patrol has left alone what the job was busy with.
	if c := s.cluster(env.Cluster); c != nil {
		tx.AfterCommit(func() { c.patrol.mark(env.Name) })
	}
}
