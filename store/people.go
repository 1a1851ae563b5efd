package store

import (
	"slices"
	"time"
)

// The tables that say who may.
const (
	Users   Table[User]   = "users"   // by name
	Keys    Table[SSHKey] = "keys"    // by fingerprint
	Grants  Table[Role]   = "grants"  // by Key(environment, user)
	Invites Table[Invite] = "invites" // by the hash of the token
	// AppGrants are roles for one app alone, by Key(environment, app, user).
	AppGrants Table[Role] = "app-grants"
)

// User is a person who reaches dodo over SSH.
type User struct {
	Name    string    `json:"name"`
	Admin   bool      `json:"admin,omitempty"`
	Created time.Time `json:"created"`
	Allowance
}

// Allowance is what an ordinary user may create.
type Allowance struct {
	// Envs is how many environments the user may own.
	Envs int `json:"envs"`
	// Domains may be used, with all below them, beside the base domain.
	Domains []string `json:"domains,omitempty"`
}

// Invite lets whoever has its token join, once.
type Invite struct {
	ID      string    `json:"id"`
	By      string    `json:"by"`
	Expires time.Time `json:"expires"`
	Allowance
	// Role, if there is one, is granted in the environment Env.
	Env   string `json:"env,omitempty"`
	EnvID string `json:"envID,omitempty"`
	Role  Role   `json:"role,omitempty"`
}

// SSHKey is a public key and whose it is.
type SSHKey struct {
	Fingerprint string `json:"fingerprint"`
	Public      string `json:"public"` // type and base64, as in authorized_keys
	Comment     string `json:"comment,omitempty"`
	User        string `json:"user,omitempty"`
	// Deploys is the one environment whose repository a key with no User may read.
	Deploys string `json:"deploys,omitempty"`
	// App, if it is set, limits such a key to the code of that app, which with Writes it may also deploy.
	App    string    `json:"app,omitempty"`
	Writes bool      `json:"writes,omitempty"`
	Added  time.Time `json:"added"`
}

// Role is what a user may do in one environment.
type Role string

// Each role includes the ones before it.
const (
	Read  Role = "read"
	Logs  Role = "logs"
	Write Role = "write"
	Admin Role = "admin"
)

// Includes reports whether r allows all that other does.
func (r Role) Includes(other Role) bool {
	rank := map[Role]int{Read: 1, Logs: 2, Write: 3, Admin: 4}
	return rank[r] >= rank[other]
}

// RoleIn is what the user may do in an environment; empty is nothing.
func (u User) RoleIn(tx *Tx, env string) Role {
	if u.Admin {
		return Admin
	}
	role, _ := Grants.Get(tx, Key(env, u.Name))
	return role
}

// RoleIn is what a deploy key may do with an app of an environment or, with no app, in all of it.
func (k SSHKey) RoleIn(env, app string) Role {
	switch {
	case k.Deploys != env || k.App != app:
		return ""
	case k.Writes:
		return Write
	}
	return Read
}

// ForgetAppAccess takes away what was granted for one app, which a later app of that name must not inherit.
func ForgetAppAccess(tx *Tx, env, app string) {
	AppGrants.DeleteAll(tx, Key(env, app, ""))
	for _, key := range KeysOf(tx, "", env) {
		if key.App == app {
			Keys.Delete(tx, key.Fingerprint)
		}
	}
}

// HasOwnWriters reports whether a user or a deploy key has been given write access to one app alone.
func HasOwnWriters(tx *Tx, env, app string) bool {
	writes := func(key SSHKey) bool { return key.RoleIn(env, app) == Write }
	return slices.Contains(AppGrants.List(tx, Key(env, app, "")), Write) ||
		slices.ContainsFunc(KeysOf(tx, "", env), writes)
}
