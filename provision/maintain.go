package provision

import (
	"errors"
	"log/slog"
	"time"

	"dodo/store"
	"dodo/store/util/guard"
)

const (
	// Nothing that maintain does is due more exactly than to the day.
	maintenancePeriod = time.Hour
	jobLife           = 30 * 24 * time.Hour
)

// keepRunning runs a loop in the background, and starts it again a while after a panic.
func (s *Service) keepRunning(loop func()) {
	s.background.Go(func() {
		for s.life.Err() == nil {
			func() {
				defer guard.Catch(new(error))
				loop()
			}()
			select {
			case <-time.After(time.Minute):
			case <-s.life.Done():
			}
		}
	})
}

// maintain renews what expires, and prunes what is old.
func (s *Service) maintain() {
	for {
		s.recheckDelegations(s.allEnvs())
		s.complain(errors.Join(s.zones.Renew(), s.renewCertificates(), s.pruneAudit(), s.pruneSpools(), s.signIn.Prune(), s.vpn.SaveHandshakes(),
			s.engine.Prune(time.Now().Add(-jobLife))))
		s.reclaimRoom()
		select {
		case <-time.After(maintenancePeriod):
		case <-s.life.Done():
			return
		}
	}
}

// keepTrusted orders certificates as they fall due, and as domains are added.
func (s *Service) keepTrusted() {
	for fresh := true; ; fresh = false {
		next, err := s.orderCertificates(s.allEnvs(), fresh)
		s.complain(err)
		select {
		case <-s.newDomains:
		case <-time.After(time.Until(next)):
		case <-s.life.Done():
			return
		}
	}
}

func (s *Service) complain(err error) {
	if err != nil && s.life.Err() == nil {
		slog.Error("maintenance failed", "error", err)
	}
}

func (s *Service) allEnvs() (envs []store.Env) {
	s.complain(s.store.View(func(tx *store.Tx) error {
		envs = store.Envs.List(tx, "")
		return nil
	}))
	return envs
}

// renewCertificates renews those of the environments' own CAs. A change of the
// ACME directory makes all due, since it changes which ones are served.
func (s *Service) renewCertificates() error {
	return s.store.Update(func(tx *store.Tx) error {
		before, _ := store.Settings.Get(tx, "acme")
		store.Settings.Put(tx, "acme", s.config.ACME)
		for _, env := range store.Envs.List(tx, "") {
			if env.State == store.EnvReady && (before != s.config.ACME || time.Now().After(env.RenewAt) && !s.engine.Claimed(wallsClaim(env).Key)) {
				s.submitAs(tx, systemUser, env, renewTree("Update the certificates of "+env.Name, env), 0)
			}
		}
		return nil
	})
}

// reclaimRoom looks for garbage in the repositories that are over their quota, as a restart forgets which have any.
func (s *Service) reclaimRoom() {
	for _, env := range s.allEnvs() {
		if disk := s.diskOf(env); hasRepository(env) && disk.exceeds(disk.used()) {
			disk.repo.SuspectGarbage()
			packRepository(s.life, disk.repo, env)
		}
	}
}

// repositoryEnvs are all environments, and the one that stands for the infra repository.
func (s *Service) repositoryEnvs() (envs []store.Env) {
	s.complain(s.store.View(func(tx *store.Tx) error {
		envs = append(store.Envs.List(tx, ""), s.infraEnv(tx, ""))
		return nil
	}))
	return envs
}

// catchUp makes a job of every commit that a crash left without one, as git
// and bbolt cannot commit together.
func (s *Service) catchUp() error {
	for _, env := range s.repositoryEnvs() {
		if !hasRepository(env) {
			continue
		}
		if head, err := s.repos.Get(env.Name).Head(); err == nil && head == env.Revision {
			continue
		}
		// One damaged repository must not keep dodo from serving the others.
		if ws, err := s.openWorkspace(s.life, env); err != nil {
			slog.Error("cannot catch up with a repository", "env", env.Name, "error", err)
		} else {
			ws.unlock()
		}
	}
	return nil
}
