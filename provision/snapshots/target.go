// Package snapshots has the targets of backups, and knows what each holds. A target has a restic repository for each
// environment, and one of the server's has another for the server. Package offsite has the commands and the schedule.
package snapshots

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strings"
	"time"

	"dodo/provision/target"
	"dodo/store"
	"dodo/store/restic/storage"
	"dodo/store/util/errs"
)

// Server is the scope of the server's own targets and repositories. An environment's is its ID.
const Server = target.InfraRepository

// Targets are by Key(scope, name).
const Targets store.Table[Target] = "backup-targets"

// Target is a place that backups go to.
type Target struct {
	Ref
	// Env is empty for one of the server's.
	Env      string `json:"env,omitempty"`
	Location string `json:"location"`
	// Every and VerifyEvery are zero if they are off.
	Every       time.Duration `json:"every,omitempty"`
	VerifyEvery time.Duration `json:"verifyEvery,omitempty"`
	MaxPause    time.Duration `json:"maxPause"`
	Keep        Keep          `json:"keep"`
	// Trusted means that a server admin has added it, so it may be at a private address.
	Trusted bool      `json:"trusted,omitempty"`
	Created time.Time `json:"created"`
}

// Ref names a target in a stored step. The ID tells it from an earlier or later one of its name.
type Ref struct {
	Scope string `json:"scope"`
	Name  string `json:"name"`
	ID    string `json:"id"`
}

// Key is the target's in Targets.
func (r Ref) Key() string { return store.Key(r.Scope, r.Name) }

// ErrTargetGone ends work for a target that has been removed.
var ErrTargetGone error = errs.NotFound.Errorf("the backup target was removed")

// Load returns the target as it is now.
func (r Ref) Load(st *store.Store) (Target, error) {
	t, _, err := Targets.Read(st, r.Key())
	if err == nil && t.ID != r.ID {
		return t, ErrTargetGone
	}
	return t, err
}

// ScopeOf returns that of an environment or, for the zero value, the server's.
func ScopeOf(env store.Env) string {
	if env.ID == "" {
		return Server
	}
	return env.ID
}

// Covering lists the targets that have a repository for an environment, or for the server.
func Covering(tx *store.Tx, env store.Env) []Target {
	list := Targets.List(tx, store.Key(Server, ""))
	if env.ID != "" {
		list = append(list, Targets.List(tx, store.Key(env.ID, ""))...)
	}
	return list
}

// ServerFolder has the server's repository, in each of its targets.
const ServerFolder = "server"

// Folder is where the target has an environment's repository, or the server's.
func (t Target) Folder(env store.Env) string {
	switch {
	case t.Scope != Server:
		return ""
	case env.ID == "":
		return ServerFolder
	}
	return "envs/" + env.Name + "-" + env.ID
}

// Repository is what restic takes as --repo for an environment's backups, or for the server's.
func (t Target) Repository(env store.Env) string {
	return strings.TrimSuffix(strings.TrimSuffix(t.Location, "/")+"/"+t.Folder(env), "/")
}

// Command spells one of the backup commands for an environment's repository in the target or, with none, for all.
func (t Target) Command(verb, env string) string {
	return strings.Join(strings.Fields("ssh dodo backup "+verb+" "+env+" --target "+t.Name), " ")
}

func credentialsName(r Ref) string { return store.Key("backup-target", r.Scope, r.ID) }

// Put stores a target with its credentials.
func Put(tx *store.Tx, t Target, c storage.Credentials) {
	sealed, _ := json.Marshal(c) // it holds only strings
	Targets.Put(tx, t.Key(), t)
	tx.Seal(credentialsName(t.Ref), sealed)
}

// Credentials returns a target's.
func (s *Service) Credentials(t Target) (c storage.Credentials, err error) {
	sealed, err := s.Store.Secret(credentialsName(t.Ref))
	if err != nil {
		return c, err
	}
	if sealed == nil {
		return c, ErrTargetGone
	}
	return c, json.Unmarshal(sealed, &c)
}

// Remove forgets a target, and what it holds. Its files stay.
func Remove(tx *store.Tx, t Target) {
	Targets.Delete(tx, t.Key())
	tx.Shred(credentialsName(t.Ref))
	deleteOf(tx, catalog, t)
	deleteOf(tx, repositories, t)
	deleteOf(tx, states, t)
}

// deleteOf removes a target's records from a table whose keys start with Key(scope, target's ID).
func deleteOf[T any](tx *store.Tx, table store.Table[T], t Target) {
	for _, key := range table.Keys(tx, "") {
		if strings.Split(key, "/")[1] == t.ID {
			table.Delete(tx, key)
		}
	}
}

// ForgetEnv is for one that is deleted. Its backups stay where they are.
func ForgetEnv(tx *store.Tx, env store.Env) {
	all := store.Key(env.ID, "")
	Targets.DeleteAll(tx, all)
	catalog.DeleteAll(tx, all)
	repositories.DeleteAll(tx, all)
	states.DeleteAll(tx, all)
	tx.Shred(store.Key("backup-target", all))
}

// Key returns the one that opens an environment's repository in a target, or the server's. An environment's follows
// from the server's and its folder's name, so the server's alone opens all.
func (s *Service) Key(t Target, c storage.Credentials, env store.Env) (string, error) {
	key := c.BackupKey
	if key != "" && t.Scope != Server {
		return key, nil
	}
	if key == "" {
		own, err := s.Store.SecretOnce("backup-key", func() ([]byte, error) { return []byte(rand.Text()), nil })
		if err != nil {
			return "", err
		}
		key = string(own)
	}
	if env.ID == "" {
		return key, nil
	}
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(env.Name + "-" + env.ID))
	return hex.EncodeToString(mac.Sum(nil)), nil
}
