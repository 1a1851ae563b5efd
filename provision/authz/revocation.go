package authz

import (
	"context"
	"maps"
	"sync"

	"dodo/provision/background"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
)

// ErrRevoked ends a command whose key or access has been taken away.
var ErrRevoked error = errs.Denied.Errorf("your access has been removed")

// Rechecker is told by whatever takes a right away.
type Rechecker interface {
	// RecheckAfter makes every running command and private connection check its rights, once tx is committed.
	RecheckAfter(tx *store.Tx)
}

// Revocations knows all that runs on rights which may be taken away. The zero value works.
type Revocations struct {
	// watchers holds a channel for each command or connection.
	watchers sync.Map
}

// RecheckAfter implements Rechecker.
func (r *Revocations) RecheckAfter(tx *store.Tx) {
	tx.AfterCommit(func() {
		for recheck := range r.watchers.Range {
			background.Notify(recheck.(chan struct{}))
		}
	})
}

// While returns a context that ends with the first error of allowed, which is asked at once and whenever rights
// change. ctx must end some time.
func (r *Revocations) While(ctx context.Context, allowed func() error) context.Context {
	return r.watch(ctx, make(chan struct{}, 1), allowed)
}

func (r *Revocations) watch(ctx context.Context, recheck chan struct{}, allowed func() error) context.Context {
	ctx, cancel := context.WithCancelCause(ctx)
	r.watchers.Store(recheck, nil)
	background.Notify(recheck)
	go func() {
		defer r.watchers.Delete(recheck)
		for background.Await(ctx, recheck) {
			if err := allowed(); err != nil {
				cancel(err)
			}
		}
	}()
	return ctx
}

// reliance is a right that a running command has used. The zero value is that of being a server admin.
type reliance struct {
	env  target.EnvRef
	role store.Role
	// app is the one for which the role may have been granted.
	app string
	// pods means that the command is connected to the environment's pods.
	pods bool
}

// RelyOnRole ends the command once the actor loses a role.
func (a *Actor) RelyOnRole(env store.Env, role store.Role) {
	a.rely(reliance{env: target.RefTo(env), role: role, app: a.app})
}

// RelyOnPods ends the command once an environment is deleted, as its pods' names may come to mean those of another.
func (a *Actor) RelyOnPods(env store.Env) { a.rely(reliance{env: target.RefTo(env), pods: true}) }

func (a *Actor) rely(r reliance) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.relied[r] {
		a.relied[r] = true
		// The right may have gone since the transaction that found it began.
		background.Notify(a.recheck)
	}
}

// Guard returns a context that also ends, with ErrRevoked, as soon as the actor loses its key or any right that it
// has used. ctx must end some time.
func (a *Actor) Guard(ctx context.Context) context.Context {
	return a.revocations.watch(ctx, a.recheck, func() error { return a.store.View(a.stillAllowed) })
}

func (a *Actor) stillAllowed(tx *store.Tx) error {
	user, key := a.current(tx)
	if key != a.key {
		return ErrRevoked
	}
	a.mu.Lock()
	relied := maps.Clone(a.relied)
	a.mu.Unlock()
	for r := range relied {
		env, _ := store.Envs.Get(tx, r.env.Env)
		exists := env.ID == r.env.ID
		switch {
		case r.pods && (!exists || env.State == store.EnvDeleting):
			return target.ErrEnvGone
		case r == reliance{} && !user.Admin:
			return ErrRevoked
		// Whoever deleted an environment still follows that job.
		case r.role != "" && exists && !a.ForApp(r.app).Role(tx, env.Name).Includes(r.role):
			return ErrRevoked
		}
	}
	return nil
}

// While is Revocations.While, for what an actor's command keeps on showing.
func (a *Actor) While(ctx context.Context, allowed func() error) context.Context {
	return a.revocations.While(ctx, allowed)
}
