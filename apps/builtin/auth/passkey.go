package auth

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-webauthn/webauthn/protocol"
	"github.com/go-webauthn/webauthn/webauthn"

	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

const (
	maxPasskeys    = 20
	maxPasskeyName = 60
	// ceremonyLife leaves time to fetch a phone or a security key.
	ceremonyLife = 5 * time.Minute
)

// ErrWrongPasskey does not say which check has failed.
var ErrWrongPasskey error = errs.Denied.Errorf("that passkey does not open an account here, or took too long").
	Hint("try again, or sign in with your password")

// Ceremony is what a browser needs to make or use a passkey.
type Ceremony struct {
	// Options are for navigator.credentials, in their JSON form.
	Options any `json:"options"`
	// State comes back with the answer. It is signed and not stored, so visitors can fill no memory.
	State string `json:"state"`
}

// CeremonyAnswer is a ceremony's State, with the credential that the browser has returned, as JSON.
type CeremonyAnswer struct{ State, Credential string }

type ceremonyState struct {
	Began time.Time            `json:"began"`
	Data  webauthn.SessionData `json:"data"`
}

// relyingParty is the portal alone, so no app in the domain can ask for a member's passkey. The member must unlock the
// key, which makes it two factors by itself.
func relyingParty(env store.Env) (*webauthn.WebAuthn, error) {
	return webauthn.New(&webauthn.Config{
		RPID: env.Portal(), RPDisplayName: env.Domain, RPOrigins: []string{Issuer(env)},
		AuthenticatorSelection: protocol.AuthenticatorSelection{
			RequireResidentKey: protocol.ResidentKeyRequired(), ResidentKey: protocol.ResidentKeyRequirementRequired,
			UserVerification: protocol.VerificationRequired,
		},
	})
}

// keyHolder is a member as the library sees them.
type keyHolder struct {
	store.Member
	passkeys []store.Passkey
}

func (h keyHolder) WebAuthnID() []byte          { return []byte(h.ID) }
func (h keyHolder) WebAuthnName() string        { return h.Name }
func (h keyHolder) WebAuthnDisplayName() string { return h.Name }

func (h keyHolder) WebAuthnCredentials() (list []webauthn.Credential) {
	for _, key := range h.passkeys {
		list = append(list, webauthn.Credential{
			ID: key.ID, PublicKey: key.PublicKey, Flags: webauthn.CredentialFlags{BackupEligible: key.Syncs},
			Authenticator: webauthn.Authenticator{SignCount: key.SignCount},
		})
	}
	return list
}

// newCeremony signs the state for one session, or with none for a sign-in.
func (s *Service) newCeremony(env store.Env, session string, options any, d *webauthn.SessionData) (Ceremony, error) {
	secret, err := s.SetUp(env)
	if err != nil {
		return Ceremony{}, err
	}
	plain, err := json.Marshal(ceremonyState{time.Now(), *d})
	if err != nil {
		return Ceremony{}, err
	}
	state := base64.RawURLEncoding.EncodeToString(plain)
	return Ceremony{options, state + "." + mac(secret, "passkey", session, state)}, nil
}

func readCeremony(tx *store.Tx, env store.Env, session, signed string) (state ceremonyState, ok bool) {
	secret, hasSecret := tx.Unseal(sealedName(env, "secret"))
	encoded, signature, _ := strings.Cut(signed, ".")
	if !hasSecret || !equal(signature, mac(secret, "passkey", session, encoded)) {
		return state, false
	}
	plain, _ := base64.RawURLEncoding.DecodeString(encoded) // dodo has encoded it
	err := json.Unmarshal(plain, &state)
	return state, err == nil && time.Since(state.Began) < ceremonyLife
}

// BeginNewPasskey starts the ceremony that AddPasskey ends.
func (s *Service) BeginNewPasskey(env store.Env, who Visitor) (Ceremony, error) {
	party, err := relyingParty(env)
	if err != nil {
		return Ceremony{}, err
	}
	factors, _, err := store.Factors.Read(s.store, env.Key(who.ID))
	if err != nil {
		return Ceremony{}, err
	}
	holder := keyHolder{who.Member, factors.Passkeys}
	known := webauthn.Credentials(holder.WebAuthnCredentials()).CredentialDescriptors()
	creation, data, err := party.BeginRegistration(holder, webauthn.WithExclusions(known))
	if err != nil {
		return Ceremony{}, err
	}
	return s.newCeremony(env, who.Session, creation.Response, data)
}

// AddPasskey gives a member one. It returns the recovery codes that come with a first factor.
func AddPasskey(
	tx *store.Tx, env store.Env, who Visitor, name string, answer CeremonyAnswer,
) (recovery []string, err error) {
	passkeys := FactorsOf(tx, env, who.ID).Passkeys
	if len(passkeys) >= maxPasskeys {
		return nil, errs.Limit.Errorf("a member may have %d passkeys at most", maxPasskeys).Hint("remove one first")
	}
	made, err := checkNewPasskey(tx, env, who, answer)
	if err != nil {
		return nil, errs.Invalid.Errorf("the passkey was not added, as %w", err).Hint("try again")
	}
	if indexOfPasskey(passkeys, made.ID) >= 0 {
		return nil, errs.Exists.Errorf("you have that passkey already").Hint("add one on another device")
	}
	key := store.Passkey{
		Name: text.Shorten(text.Line(name), maxPasskeyName), ID: made.ID, PublicKey: made.PublicKey,
		SignCount: made.Authenticator.SignCount, Syncs: made.Flags.BackupEligible, Added: time.Now().UTC(),
	}
	return addFactor(tx, env, who, func(f *store.SecondFactors) { f.Passkeys = append(f.Passkeys, key) }), nil
}

func checkNewPasskey(tx *store.Tx, env store.Env, who Visitor, answer CeremonyAnswer) (*webauthn.Credential, error) {
	state, ok := readCeremony(tx, env, who.Session, answer.State)
	if !ok {
		return nil, fmt.Errorf("it took longer than %s", text.Duration(ceremonyLife))
	}
	party, err := relyingParty(env)
	if err != nil {
		return nil, err
	}
	parsed, err := protocol.ParseCredentialCreationResponseBytes([]byte(answer.Credential))
	if err != nil {
		return nil, fmt.Errorf("the browser's answer cannot be read (%w)", err)
	}
	made, err := party.CreateCredential(keyHolder{Member: who.Member}, state.Data, parsed)
	if err != nil {
		return nil, fmt.Errorf("the browser's answer does not hold (%w)", err)
	}
	return made, nil
}

func indexOfPasskey(passkeys []store.Passkey, id []byte) int {
	return slices.IndexFunc(passkeys, func(key store.Passkey) bool { return bytes.Equal(key.ID, id) })
}

// RemovePasskey takes one of a member's away.
func RemovePasskey(tx *store.Tx, env store.Env, member string, id []byte) error {
	return removeFactor(tx, env, member, func(f *store.SecondFactors) {
		if i := indexOfPasskey(f.Passkeys, id); i >= 0 {
			f.Passkeys = slices.Delete(f.Passkeys, i, i+1)
		}
	})
}

// BeginPasskeySignIn starts the ceremony that UsePasskey ends. It names nobody, as the passkey knows its member.
func (s *Service) BeginPasskeySignIn(env store.Env) (Ceremony, error) {
	party, err := relyingParty(env)
	if err != nil {
		return Ceremony{}, err
	}
	assertion, data, err := party.BeginDiscoverableLogin()
	if err != nil {
		return Ceremony{}, err
	}
	return s.newCeremony(env, "", assertion.Response, data)
}

// UsePasskey returns the member whose passkey has answered.
func UsePasskey(tx *store.Tx, env store.Env, answer CeremonyAnswer) (store.Member, error) {
	party, err := relyingParty(env)
	if err != nil {
		return store.Member{}, err
	}
	state, isOpen := readCeremony(tx, env, "", answer.State)
	parsed, err := protocol.ParseCredentialRequestResponseBytes([]byte(answer.Credential))
	if err != nil || !isOpen {
		return store.Member{}, ErrWrongPasskey
	}
	member, _ := store.Members.Get(tx, env.Key(string(parsed.Response.UserHandle)))
	factors := FactorsOf(tx, env, member.ID)
	find := func(_, _ []byte) (webauthn.User, error) { return keyHolder{member, factors.Passkeys}, nil }
	used, err := party.ValidateDiscoverableLogin(find, state.Data, parsed)
	if err != nil {
		return store.Member{}, ErrWrongPasskey
	}
	key := &factors.Passkeys[indexOfPasskey(factors.Passkeys, used.ID)]
	// A ceremony that began before the key's last use may be that very one, played again.
	if used.Authenticator.CloneWarning || !state.Began.After(key.Used) {
		return store.Member{}, ErrWrongPasskey
	}
	key.SignCount, key.Used = used.Authenticator.SignCount, time.Now().UTC()
	store.Factors.Put(tx, env.Key(member.ID), factors)
	return member, nil
}
