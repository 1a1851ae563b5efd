// Package metrics gathers the figures that an operator watches. Only those of the apps come from the clusters.
package metrics

import (
	"context"
	"log/slog"
	"maps"
	"sync"
	"time"

	"dodo/apps/builtin/dns"
	"dodo/provision/backup"
	"dodo/provision/certificates"
	"dodo/provision/clusters"
	"dodo/provision/offsite"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/provision/usage"
	"dodo/store"
)

// Service gathers the figures.
type Service struct {
	Store        *store.Store
	Engine       *task.Engine
	Clusters     *clusters.Registry
	Zones        *dns.Zones
	Certificates *certificates.Service
	Backups      *backup.Service
	Usage        *usage.Service

	mu    sync.Mutex
	ended map[string]int64
}

// Figures are those of one moment. Counts are by state.
type Figures struct {
	Jobs, JobsEnded, Envs map[string]int64
	QueueAge              time.Duration
	ClustersUp            map[string]int64
	// Certificates and Signatures say when those of each domain expire, and of each host name that has its own.
	Certificates, Signatures map[string]time.Time
	LastBackup               time.Time
	// Targets say when each of the server's last got all that it should.
	Targets map[string]time.Time
}

// Register has the jobs counted as they end.
func (s *Service) Register() {
	s.ended = zeros(task.Done, task.Failed, task.Canceled)
	s.Engine.OnEnd(func(tx *store.Tx, job task.Job) { tx.AfterCommit(func() { s.countEnd(job) }) })
}

// countEnd logs no error, as that may quote a tenant's pod.
func (s *Service) countEnd(job task.Job) {
	slog.Info("job ended", "job", job.ID, "title", job.Title, "user", job.Author, "state", job.State,
		"took", time.Since(job.Queued).Round(time.Millisecond))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended[string(job.State)]++
}

func (s *Service) jobsEnded() map[string]int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.ended)
}

// Gather returns the figures as they are now.
func (s *Service) Gather() (Figures, error) {
	f := Figures{
		Jobs:         zeros(task.Queued, task.Running, task.Waiting),
		JobsEnded:    s.jobsEnded(),
		Envs:         zeros(store.EnvCreating, store.EnvReady, store.EnvFailed, store.EnvDeleting),
		ClustersUp:   map[string]int64{},
		Certificates: map[string]time.Time{},
	}
	for _, job := range s.Engine.Unfinished("") {
		f.Jobs[string(job.State)]++
		f.QueueAge = max(f.QueueAge, time.Since(job.Queued))
	}
	for _, c := range s.Clusters.All() {
		f.ClustersUp[c.Name] = 0
		if c.IsUsable() {
			f.ClustersUp[c.Name] = 1
		}
	}
	backups, err := s.Backups.Status()
	if err != nil {
		return f, err
	}
	f.LastBackup = backups.Last
	err = s.Store.View(func(tx *store.Tx) error {
		f.Targets = offsite.LastBackups(tx)
		f.Signatures = s.Zones.Expiries(tx)
		for _, env := range store.Envs.Scan(tx, "") {
			f.Envs[string(env.State)]++
			for _, domain := range env.Domains() {
				pair, _, _ := s.Certificates.Serving(tx, domain)
				if leaf, missing := pair.Leaf(); missing == nil {
					f.Certificates[domain] = leaf.NotAfter
				}
			}
			maps.Copy(f.Certificates, s.Certificates.HostExpiries(tx, env))
		}
		return nil
	})
	return f, err
}

// Apps returns what the apps of all environments use.
func (s *Service) Apps(ctx context.Context) ([]usage.Env, error) {
	envs, err := target.AllEnvs(s.Store)
	if err != nil {
		return nil, err
	}
	return s.Usage.Gather(ctx, envs)
}

func zeros[S ~string](states ...S) map[string]int64 {
	counts := map[string]int64{}
	for _, state := range states {
		counts[string(state)] = 0
	}
	return counts
}
