// Package audit writes the audit log: who did what, from where, and how it ended.
package audit

import (
	"context"
	"log/slog"
	"time"

	"golang.org/x/time/rate"

	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/text"
)

// SystemUser is the author of what dodo does by itself.
const SystemUser = "dodo"

// Results in the log, beside the states of jobs.
const (
	done    = "done"
	refused = "refused"
	started = "started"
)

const (
	keepFor = 400 * 24 * time.Hour
	maxText = 300
)

// Log bounds the refusals that it takes, as anybody can be refused, and must not be able to fill the disk.
type Log struct {
	store *store.Store
	// life ends when the server stops, and its store is closed.
	life context.Context
	// anonymous is for those who have no account, and members for those in a portal, who need no role.
	anonymous, members *rate.Limiter
}

// NewLog returns the log in a store.
func NewLog(life context.Context, st *store.Store) *Log {
	return &Log{
		store:     st,
		life:      life,
		anonymous: rate.NewLimiter(rate.Every(10*time.Second), 100),
		members:   rate.NewLimiter(rate.Every(10*time.Second), 100),
	}
}

// Record writes an entry for what tx does. One that names a job gets that job's result when it ends.
func Record(tx *store.Tx, entry store.AuditEntry) {
	entry.Result = done
	write(tx, entry)
}

// RecordOwn writes an entry for a job that dodo has started by itself.
func RecordOwn(tx *store.Tx, at target.Target, action, job string) {
	Record(tx, store.AuditEntry{User: SystemUser, Action: action, Env: at.Repository(), EnvID: at.Scope(), Job: job})
}

func write(tx *store.Tx, entry store.AuditEntry) {
	key := store.Serial(store.Audit.Next(tx))
	entry.Time, entry.Action, entry.Error = time.Now().UTC(), text.Shorten(entry.Action, maxText), summary(entry.Error)
	if entry.Job != "" {
		entry.Result = started
		store.AuditOfJob.Put(tx, entry.Job, key)
	}
	store.Audit.Put(tx, key, entry)
}

func summary(message string) string { return text.Shorten(text.FirstLine(message), maxText) }

// RecordRefusal writes an entry for something that changed nothing.
func (l *Log) RecordRefusal(entry store.AuditEntry) {
	if entry.User == "" && !l.anonymous.Allow() {
		return
	}
	entry.Result = refused
	err := l.store.Update(func(tx *store.Tx) error {
		write(tx, entry)
		return nil
	})
	if err != nil && l.life.Err() == nil {
		slog.Error("cannot record a refusal", "error", err)
	}
}

// RecordMemberRefusal is RecordRefusal for a member in a portal.
func (l *Log) RecordMemberRefusal(entry store.AuditEntry) {
	if l.members.Allow() {
		l.RecordRefusal(entry)
	}
}

// JobEnded gives the entry that started a job its result.
func JobEnded(tx *store.Tx, job task.Job) {
	key, ok := store.AuditOfJob.Get(tx, job.ID)
	if !ok {
		return
	}
	store.AuditOfJob.Delete(tx, job.ID)
	store.Audit.Edit(tx, key, func(entry *store.AuditEntry) {
		entry.Result, entry.Error = string(job.State), summary(job.Error)
	})
}

// Prune deletes the entries that are older than the log keeps them.
func (l *Log) Prune() error {
	return l.store.Update(func(tx *store.Tx) error {
		var old []string
		for key, entry := range store.Audit.Scan(tx, "") {
			if time.Since(entry.Time) < keepFor {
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
