package authz

import (
	"strings"

	"dodo/provision/audit"
	"dodo/provision/target"
	"dodo/store"
)

// An actor's command gets one entry in the audit log: with its change, or as a refusal.

// Caller returns who has asked for what.
func (a *Actor) Caller() Caller {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.caller
}

// Describe sets the action that the audit log records for the command.
func (a *Actor) Describe(words ...string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.caller.Action = strings.Join(words, " ")
}

// DescribeMore adds a word to that action.
func (a *Actor) DescribeMore(word string) { a.Describe(a.Caller().Action, word) }

// About notes which environment the command concerns.
func (a *Actor) About(env target.EnvRef) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.subject = env
}

// Started notes the job whose result is that of the command.
func (a *Actor) Started(job string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.job = job
}

func (a *Actor) entry() store.AuditEntry {
	a.mu.Lock()
	defer a.mu.Unlock()
	return store.AuditEntry{
		User: a.user.Name, Key: a.caller.Key, From: a.caller.From, Action: a.caller.Action,
		Env: a.subject.Env, EnvID: a.subject.ID, Job: a.job,
	}
}

// markAudited reports whether the command had no entry before.
func (a *Actor) markAudited() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	first := !a.audited
	a.audited = true
	return first
}

// Update makes a change and its audit entry in one transaction, unless the actor has lost its key.
func (a *Actor) Update(change func(*store.Tx) error) error {
	return a.store.Update(func(tx *store.Tx) error {
		if _, key := a.current(tx); key != a.key {
			return ErrRevoked
		}
		if err := change(tx); err != nil {
			return err
		}
		a.RecordIn(tx)
		return nil
	})
}

// RecordIn writes the command's entry, whatever the actor's rights are by now.
func (a *Actor) RecordIn(tx *store.Tx) {
	audit.Record(tx, a.entry())
	tx.AfterCommit(func() { a.markAudited() })
}

// Record is Update for a command that changes nothing in the store, such as one that reads a secret.
func (a *Actor) Record() error {
	return a.Update(func(*store.Tx) error { return nil })
}

// Refused records that the command ended in an error and changed nothing.
func (a *Actor) Refused(cause error) {
	if !a.markAudited() {
		return
	}
	entry := a.entry()
	entry.Job, entry.Error = "", cause.Error()
	if a.visit != nil {
		a.audit.RecordMemberRefusal(entry)
	} else {
		a.audit.RecordRefusal(entry)
	}
}
