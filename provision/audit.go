package provision

import (
	"log/slog"
	"slices"
	"time"

	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/text"
)

// Results in the audit log, beside the states of jobs.
const (
	resultDone    = "done"
	resultRefused = "refused"
	resultStarted = "started"

	auditLife = 400 * 24 * time.Hour
)

// Describe sets the action that the audit log records for the command.
func (a *Actor) Describe(action string) { a.caller.Action = action }

// about notes which environment the actor's command concerns.
func (a *Actor) about(env envRef) {
	a.own.Lock()
	defer a.own.Unlock()
	a.subject = env
}

// startedJob notes the job whose result is that of the actor's command.
func (a *Actor) startedJob(job Job) Job {
	a.own.Lock()
	defer a.own.Unlock()
	a.started = job.ID
	return job
}

func (a *Actor) entry(result string) store.AuditEntry {
	a.own.Lock()
	defer a.own.Unlock()
	return store.AuditEntry{
		User: a.user.Name, Key: a.caller.Key, From: a.caller.From, Action: a.caller.Action,
		Env: a.subject.Env, EnvID: a.subject.ID, Result: result, Job: a.started,
	}
}

// update makes a change for the actor, and its audit entry in the same transaction.
func (a *Actor) update(change func(*store.Tx) error) error {
	return a.store.Update(func(tx *store.Tx) error {
		if _, key := a.current(tx); key != a.key {
			return ErrRevoked
		}
		if err := change(tx); err != nil {
			return err
		}
		audit(tx, a.entry(resultDone))
		tx.AfterCommit(func() { a.audited = true })
		return nil
	})
}

// auditOnly records a command that changes nothing in the store, unless the actor has lost its key.
func (a *Actor) auditOnly() error {
	return a.update(func(*store.Tx) error { return nil })
}

func audit(tx *store.Tx, entry store.AuditEntry) {
	key := store.Serial(store.Audit.Next(tx))
	entry.Time, entry.Action, entry.Error = time.Now().UTC(), text.Shorten(entry.Action, 300), text.Shorten(text.FirstLine(entry.Error), 300)
	if entry.Job != "" {
		entry.Result = resultStarted
		store.AuditOfJob.Put(tx, entry.Job, key)
	}
	store.Audit.Put(tx, key, entry)
}

// auditOwn records a job that dodo has started by itself.
func auditOwn(tx *store.Tx, env store.Env, action string, job Job) {
	audit(tx, store.AuditEntry{User: systemUser, Action: action, Env: env.Name, EnvID: env.ID, Job: job.ID})
}

func auditJobEnd(tx *store.Tx, job task.Job) {
	if key, ok := store.AuditOfJob.Get(tx, job.ID); ok {
		store.AuditOfJob.Delete(tx, job.ID)
		store.Audit.Edit(tx, key, func(entry *store.AuditEntry) {
			entry.Result, entry.Error = string(job.State), text.Shorten(text.FirstLine(job.Error), 300)
		})
	}
}

// Refused records that the actor's command ended in an error and changed nothing.
func (a *Actor) Refused(cause error) {
	if a.audited {
		return
	}
	// A member needs no role to be refused, again and again.
	if a.audited = true; a.visit != nil && !a.visitors.Allow() {
		return
	}
	entry := a.entry(resultRefused)
	entry.Job, entry.Error = "", cause.Error()
	a.auditRefusal(entry)
}

// RefusedStranger records the refusal of someone who has no account.
func (s *Service) RefusedStranger(caller Caller, cause error) {
	s.auditRefusal(store.AuditEntry{Key: caller.Key, From: caller.From, Action: caller.Action, Result: resultRefused, Error: cause.Error()})
}

func (s *Service) auditRefusal(entry store.AuditEntry) {
	// Anybody on the internet can be refused, and must not be able to fill the disk.
	if entry.User == "" && !s.strangers.Allow() {
		return
	}
	err := s.store.Update(func(tx *store.Tx) error {
		audit(tx, entry)
		return nil
	})
	if err != nil && s.life.Err() == nil {
		slog.Error("cannot record a refusal", "error", err)
	}
}

// AuditFilter narrows the audit log. Zero fields let everything through.
type AuditFilter struct {
	Env, User    string
	Since, Until time.Time
	Limit        int
}

// Audit returns the latest entries that match, oldest first. Server admins see
// all; others see their own, and those of environments that they administer.
func (a *Actor) Audit(f AuditFilter) (list []store.AuditEntry, err error) {
	err = a.store.View(func(tx *store.Tx) error {
		administered := map[string]bool{}
		for _, name := range a.visibleEnvs(tx) {
			env, _ := store.Envs.Get(tx, name)
			administered[env.ID] = a.role(tx, name) == store.Admin
		}
		// A server admin may also ask about an environment that is gone.
		if f.Env != "" && !a.user.Admin {
			if _, err := a.envIn(tx, f.Env, store.Admin); err != nil {
				return err
			}
		}
		for _, e := range store.Audit.Backward(tx, "") {
			if e.Time.Before(f.Since) || len(list) == f.Limit {
				break
			}
			visible := a.user.Admin || administered[e.EnvID] || e.User == a.user.Name && e.Time.After(a.user.Created)
			if visible && (f.Env == "" || e.Env == f.Env) && (f.User == "" || e.User == f.User) && (f.Until.IsZero() || e.Time.Before(f.Until)) {
				e.EnvID = "" // it would tell whether an environment exists
				list = append(list, e)
			}
		}
		return nil
	})
	slices.Reverse(list)
	return list, err
}

func (s *Service) pruneAudit() error {
	return s.store.Update(func(tx *store.Tx) error {
		var old []string
		for key, entry := range store.Audit.Scan(tx, "") {
			if time.Since(entry.Time) < auditLife {
				break
			}
			old = append(old, key)
		}
		for _, key := range old {
			store.Audit.Delete(tx, key)
		}
		return nil
	})
}
