package store

import (
	"net/netip"
	"time"
)

// The tables of an environment's own people. Each key starts with the
// environment's ID, so that nothing passes to a later one of the same name.
const (
	Members  Table[Member]  = "members"  // by Env.Key(ID)
	Groups   Table[bool]    = "groups"   // by Env.Key(name)
	Links    Table[Link]    = "links"    // by Env.Key(hash of the token)
	Sessions Table[Session] = "sessions" // by Env.Key(hash of the cookie)
	Tokens   Table[Token]   = "tokens"   // by Env.Key(ID)
	Devices  Table[Device]  = "devices"  // by Env.Key(name)
	// Factors are by Env.Key(ID of their member).
	Factors Table[SecondFactors] = "second-factors"
	// FormerMembers are the names of those who were removed, by Env.Key(name).
	FormerMembers Table[FormerMember] = "former-members"
	// DeviceKeys finds the device that has a public key.
	DeviceKeys Table[string] = "device-keys"
)

// Key names one of the environment's records; with no name, it is the prefix of all.
func (e Env) Key(name string) string { return Key(e.ID, name) }

// Member is a person who signs in to one environment's pages and apps.
type Member struct {
	ID    string `json:"id"`
	Name  string `json:"name"`
	Email string `json:"email,omitempty"`
	// Password is an argon2id hash, or empty for a member who has set none.
	Password string   `json:"password,omitempty"`
	Groups   []string `json:"groups,omitempty"`
	// User is the SSH user whose account this is, and whose role it has.
	User    string    `json:"user,omitempty"`
	Created time.Time `json:"created"`
}

// Link lets whoever has its token in, once.
type Link struct {
	// Member has no ID if the link makes a new one, whose holder chooses the name.
	Member Member `json:"member"`
	// SignIn means that it only signs in, and sets no password.
	SignIn bool `json:"signIn,omitempty"`
	// DropsFactors means that using it also takes the member's second factors away.
	DropsFactors bool `json:"dropsFactors,omitempty"`
	// By is the name of its maker. ByMember is their ID, if they have made it in the portal.
	By       string    `json:"by"`
	ByMember string    `json:"byMember,omitempty"`
	Expires  time.Time `json:"expires"`
}

// Session is one browser's sign-in.
type Session struct {
	Member  string    `json:"member"`
	Started time.Time `json:"started"`
	Expires time.Time `json:"expires"`
	// UserAgent and Address let the member tell it from their others.
	UserAgent string `json:"userAgent,omitempty"`
	Address   string `json:"address,omitempty"`
	// Verified means that it began with more than a password. One that is Unfinished still waits for that.
	Verified   bool `json:"verified,omitempty"`
	Unfinished bool `json:"unfinished,omitempty"`
}

// SecondFactors are what a member proves themselves with beside a password.
type SecondFactors struct {
	Passkeys []Passkey `json:"passkeys,omitempty"`
	// TOTP means that they have an authenticator app, whose key is sealed. LastStep is that of the last code they used.
	TOTP     bool  `json:"totp,omitempty"`
	LastStep int64 `json:"lastStep,omitempty"`
	// Recovery has the hashes of their unused recovery codes.
	Recovery []string `json:"recovery,omitempty"`
}

// Any reports whether there is one. Recovery codes alone do not count.
func (f SecondFactors) Any() bool { return f.TOTP || len(f.Passkeys) > 0 }

// Passkey is a WebAuthn credential.
type Passkey struct {
	Name      string `json:"name"`
	ID        []byte `json:"id"`
	PublicKey []byte `json:"publicKey"`
	SignCount uint32 `json:"signCount,omitempty"`
	// Syncs is WebAuthn's flag for a key that can be backed up, which must never change.
	Syncs bool      `json:"syncs,omitempty"`
	Added time.Time `json:"added"`
	Used  time.Time `json:"used,omitzero"`
}

// Token is what one sign-in through OpenID Connect has given an app.
type Token struct {
	Session
	// From is the key of the session that it came from.
	From   string   `json:"from"`
	App    string   `json:"app"`
	Scopes []string `json:"scopes"`
	// Refresh is the hash of the one refresh token that is valid now, if any.
	Refresh string `json:"refresh,omitempty"`
}

// Device is a member's WireGuard peer.
type Device struct {
	Name      string     `json:"name"`
	Member    string     `json:"member"`
	PublicKey string     `json:"publicKey"`
	Address   netip.Addr `json:"address"`
	Added     time.Time  `json:"added"`
	Handshake time.Time  `json:"handshake,omitzero"`
}

// FormerMember says whose a name was, so that only they get it again.
type FormerMember struct {
	// ID and Email are what apps knew them by. Not every record has them.
	ID      string    `json:"id,omitempty"`
	Email   string    `json:"email,omitempty"`
	User    string    `json:"user,omitempty"`
	Removed time.Time `json:"removed"`
}
