// Package offsite backs the server and its apps up to targets, with restic: the commands, the jobs and their schedule.
// Package snapshots has the targets' records and repositories, and package appbackup copies each app.
package offsite

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"dodo/apps"
	"dodo/provision/authz"
	"dodo/provision/background"
	"dodo/provision/backup"
	"dodo/provision/clusters"
	"dodo/provision/jobs"
	"dodo/provision/snapshots"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/restic"
	"dodo/store/restic/storage"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// The settings of a target that names none.
const (
	DefaultEvery       = 24 * time.Hour
	DefaultVerifyEvery = 30 * 24 * time.Hour
	DefaultMaxPause    = 5 * time.Minute
)

const (
	// maxTargets is for the server, and for each environment.
	maxTargets = 5
	// shortestPeriod keeps a tenant from having backups run all the time. A server admin may go lower.
	shortestPeriod = time.Hour
)

// Service has the commands and runs the jobs.
type Service struct {
	Store     *store.Store
	Engine    *task.Engine
	Jobs      *jobs.Service
	Clusters  *clusters.Registry
	Snapshots *snapshots.Service
	Archives  *backup.Service

	// schedule has the targets whose next backup or check is waited for.
	schedule background.Rounds[snapshots.Ref]
	started  time.Time
}

// ownerIn returns an environment in which the actor has a role or, with no name, the zero value for a server admin.
func ownerIn(tx *store.Tx, actor *authz.Actor, envName string, need store.Role) (store.Env, error) {
	if envName == "" {
		return store.Env{}, actor.NeedAdminIn(tx)
	}
	return actor.EnvIn(tx, envName, need)
}

// Settings are a target's. What is nil or empty stays as it is, or has its default.
type Settings struct {
	Every, VerifyEvery *time.Duration
	MaxPause           time.Duration
	Keep               string
}

func (s Settings) applyTo(t *snapshots.Target, isAdmin bool) (err error) {
	for _, period := range []*time.Duration{s.Every, s.VerifyEvery} {
		if period != nil && *period != 0 && (*period < time.Second || *period < shortestPeriod && !isAdmin) {
			return errs.Invalid.Errorf("%s is too short a period", text.Duration(*period)).
				Hint("give %s or more, or off", text.Duration(shortestPeriod))
		}
	}
	t.Every, t.VerifyEvery = *cmp.Or(s.Every, &t.Every), *cmp.Or(s.VerifyEvery, &t.VerifyEvery)
	t.MaxPause = cmp.Or(s.MaxPause, t.MaxPause)
	if s.Keep != "" || t.Keep == nil {
		t.Keep, err = snapshots.ParseKeep(cmp.Or(s.Keep, snapshots.DefaultKeep))
	}
	return err
}

// Add asks for a target. Env is empty for one of the server's.
type Add struct {
	Env, Name, Location string
	Settings
	// HostKey is the fingerprint that an SFTP server must show. With none, the one that it shows first is kept.
	HostKey string
	// ReadCredentials is called once the actor is known to have the right; for a folder, only WithKey.
	ReadCredentials func() ([]byte, error)
	WithKey         bool
}

// Add stores a target once it has made or opened its repository there. One of that name and place gets the new
// credentials.
func (s *Service) Add(ctx context.Context, actor *authz.Actor, req Add) (listed Listed, err error) {
	var t snapshots.Target
	var env store.Env
	err = s.Store.View(func(tx *store.Tx) error {
		t, env, err = s.prepare(tx, actor, req)
		return err
	})
	if err != nil {
		return listed, err
	}
	credentials, err := s.credentialsFor(ctx, t, env, req)
	if err != nil {
		return listed, err
	}
	found, err := s.explore(ctx, t, credentials, env)
	if err != nil {
		return listed, err
	}
	err = actor.Update(func(tx *store.Tx) error {
		if now, _, err := s.prepare(tx, actor, req); err != nil || now.Scope != t.Scope {
			return cmp.Or(err, target.ErrEnvGone)
		}
		if other, exists := snapshots.Targets.Get(tx, t.Key()); exists && other.ID != t.ID {
			return errs.Exists.Errorf("a target %s has been added meanwhile", t.Name)
		} else if exists {
			clear(found) // its jobs keep its lists
		}
		snapshots.Put(tx, t, credentials)
		for repository, all := range found {
			repository.Remember(tx, all)
		}
		tx.AfterCommit(func() { s.schedule.Add(t.Ref) })
		listed = describe(tx, t, env)
		return nil
	})
	listed.HostKey = credentials.HostKey
	return listed, err
}

func (s *Service) prepare(tx *store.Tx, actor *authz.Actor, req Add) (t snapshots.Target, env store.Env, err error) {
	env, err = ownerIn(tx, actor, req.Env, store.Admin)
	if err == nil && env.ID != "" {
		err = target.CheckChangeable(env)
	}
	if err != nil {
		return t, env, err
	}
	if err := apps.CheckName("target", req.Name); err != nil {
		return t, env, err
	}
	t = snapshots.Target{
		Ref: snapshots.Ref{Scope: snapshots.ScopeOf(env), Name: req.Name, ID: strings.ToLower(rand.Text()[:10])},
		Env: env.Name, Created: time.Now().UTC(),
		Every: DefaultEvery, VerifyEvery: DefaultVerifyEvery, MaxPause: DefaultMaxPause,
	}
	if before, exists := snapshots.Targets.Get(tx, t.Key()); exists {
		t = before
	}
	t.Trusted = actor.User(tx).Admin
	if err := s.checkPlace(tx, t, env, req.Location); err != nil {
		return t, env, err
	}
	t.Location = req.Location
	return t, env, req.applyTo(&t, t.Trusted)
}

func (s *Service) checkPlace(tx *store.Tx, t snapshots.Target, env store.Env, location string) error {
	at, err := storage.Parse(location)
	if err != nil {
		return err
	}
	data, _ := filepath.Abs(s.Store.Dir()) // the store is open there
	switch {
	case at.Kind == storage.Folder && !t.Trusted:
		return errs.Denied.Errorf("only a server admin may add a folder of the server").Hint("use S3 or SFTP")
	case at.Overlaps(storage.Location{Kind: storage.Folder, Path: data}):
		return errs.Invalid.Errorf("that folder and dodo's data folder are within one another").
			Hint("choose one on another disk")
	case t.Location == "" && len(snapshots.Targets.Keys(tx, store.Key(t.Scope, ""))) >= maxTargets:
		return errs.Limit.Errorf("that is more than the limit of %d targets", maxTargets).Hint("remove one first")
	}
	for _, other := range snapshots.Covering(tx, env) {
		there, _ := storage.Parse(other.Location) // it was checked when it was added
		switch {
		case other.Name == t.Name && other.ID != t.ID:
			return errs.Exists.Errorf("the server has a target %s", t.Name).Hint("choose another name")
		case other.ID == t.ID && there != at:
			return errs.Exists.Errorf("the target %s is at %s", t.Name, other.Location).
				Hint("choose another name, or remove that one first")
		case other.ID != t.ID && other.Scope == t.Scope && there.Overlaps(at):
			return errs.Exists.Errorf("the target %s is at that place already", other.Name).
				Hint("choose another folder")
		}
	}
	return nil
}

func (s *Service) credentialsFor(
	ctx context.Context, t snapshots.Target, env store.Env, req Add,
) (c storage.Credentials, err error) {
	at, _ := storage.Parse(t.Location) // prepare has checked it
	if err := restic.CheckInstalled(); err != nil {
		return c, err
	}
	if at.Kind != storage.Folder || req.WithKey {
		file, err := req.ReadCredentials()
		if err != nil {
			return c, err
		}
		if err := c.Read(at.Kind, file); err != nil {
			return c, err
		}
	}
	before, _ := s.Snapshots.Credentials(t) // a new target has none
	c.BackupKey, c.HostKey = cmp.Or(c.BackupKey, before.BackupKey), cmp.Or(req.HostKey, before.HostKey)
	if at.Kind == storage.SFTP && c.HostKey == "" {
		c.HostKey, err = storage.HostKey(ctx, at, snapshots.Dial(t, env))
	}
	if err != nil {
		return c, fmt.Errorf("backup target %s: %w", t.Name, err)
	}
	return c, nil
}

// own returns one of the targets that belong to an environment, or to the server, for its admin.
func own(tx *store.Tx, actor *authz.Actor, envName, name string) (snapshots.Target, store.Env, error) {
	env, err := ownerIn(tx, actor, envName, store.Admin)
	if err != nil {
		return snapshots.Target{}, env, err
	}
	named, err := snapshots.Named(tx, env, name)
	if err != nil {
		return snapshots.Target{}, env, err
	}
	if t := named[len(named)-1]; t.Scope == snapshots.ScopeOf(env) {
		return t, env, nil
	}
	return snapshots.Target{}, env, errs.Denied.Errorf("%s is the server's target", name).
		Hint("a server admin can do this without --env")
}

// Set changes a target's schedule, and what it keeps.
func (s *Service) Set(actor *authz.Actor, envName, name string, settings Settings) (listed Listed, err error) {
	err = actor.Update(func(tx *store.Tx) error {
		t, env, err := own(tx, actor, envName, name)
		if err != nil {
			return err
		}
		if err := settings.applyTo(&t, actor.User(tx).Admin); err != nil {
			return err
		}
		snapshots.Targets.Put(tx, t.Key(), t)
		tx.AfterCommit(func() { s.schedule.Add(t.Ref) })
		listed = describe(tx, t, env)
		return nil
	})
	return listed, err
}

// Remove forgets a target, and returns it. Its backups stay where they are.
func (s *Service) Remove(actor *authz.Actor, envName, name string) (listed Listed, err error) {
	err = actor.Update(func(tx *store.Tx) error {
		t, env, err := own(tx, actor, envName, name)
		if err != nil {
			return err
		}
		listed = describe(tx, t, env)
		snapshots.Remove(tx, t)
		return nil
	})
	return listed, err
}

// Listed is a target as the users of an environment see it, or the server's admins.
type Listed struct {
	Name string `json:"name"`
	// Env is empty for one of the server's, whose Location is for server admins.
	Env         string `json:"env"`
	Location    string `json:"location,omitempty"`
	Every       string `json:"every"`
	VerifyEvery string `json:"verifyEvery"`
	Keep        string `json:"keep"`
	MaxPause    string `json:"maxPause"`
	// Last is when the last backup that left nothing out began, and Verified when its data was last read back.
	Last     time.Time `json:"last,omitzero"`
	Next     time.Time `json:"next,omitzero"`
	Verified time.Time `json:"verified,omitzero"`
	Problems []string  `json:"problems"`
	// HostKey is shown when an SFTP target is added.
	HostKey string `json:"hostKey,omitempty"`
}

func describe(tx *store.Tx, t snapshots.Target, env store.Env) Listed {
	period := func(d time.Duration) string {
		if d == 0 {
			return "off"
		}
		return text.Duration(d)
	}
	state, ofOwner := snapshots.StateOf(tx, t, snapshots.ScopeOf(env)), snapshots.StateOf(tx, t, t.Scope)
	l := Listed{
		Name: t.Name, Env: t.Env, Every: period(t.Every), VerifyEvery: period(t.VerifyEvery), Keep: t.Keep.String(),
		MaxPause: text.Duration(t.MaxPause), Last: state.Backups.Good, Verified: ofOwner.Checks.Good,
		Next: nextBackup(t, ofOwner.Backups, time.Now()), Problems: []string{},
	}
	if t.Scope == snapshots.ScopeOf(env) {
		l.Location = t.Location
	}
	for _, trouble := range troublesOf(tx, t, env, time.Now()) {
		l.Problems = append(l.Problems, trouble.Title+": "+trouble.Text)
	}
	slices.Sort(l.Problems)
	return l
}

// Targets lists those that cover an environment, or the server's.
func (s *Service) Targets(actor *authz.Actor, envName string) (list []Listed, err error) {
	err = s.Store.View(func(tx *store.Tx) error {
		env, err := ownerIn(tx, actor, envName, store.Write)
		if err != nil {
			return err
		}
		for _, t := range snapshots.Covering(tx, env) {
			list = append(list, describe(tx, t, env))
		}
		return nil
	})
	return list, err
}

// Key opens a repository with restic.
type Key struct {
	Target string `json:"target"`
	// Repository is left out for one who may not know the target's place.
	Repository string `json:"repository,omitempty"`
	Key        string `json:"key"`
}

// Keys returns those of an environment's repositories, or of the server's, for its admin.
func (s *Service) Keys(actor *authz.Actor, envName, targetName string) (keys []Key, err error) {
	var env store.Env
	var targets []snapshots.Target
	err = actor.Update(func(tx *store.Tx) error {
		env, err = ownerIn(tx, actor, envName, store.Admin)
		if err == nil {
			targets, err = snapshots.Named(tx, env, targetName)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, t := range targets {
		credentials, err := s.Snapshots.Credentials(t)
		if err != nil {
			return nil, err
		}
		key := Key{Target: t.Name}
		if t.Scope != snapshots.Server || actor.Whoami().Admin {
			key.Repository = t.Repository(env)
		}
		key.Key, err = s.Snapshots.Key(t, credentials, env)
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	return keys, nil
}
