package auth

import (
	"crypto/rand"
	"slices"
	"strings"

	"dodo/store"
	"dodo/store/util/errs"
)

const (
	recoveryCodes = 10
	// recoveryLength gives a code 80 random bits, so that its hash needs no stretching.
	recoveryLength = 16
)

// Errors of the second step.
var (
	ErrWrongCode error = errs.Denied.Errorf("that code is wrong, or has been used").
			Hint("each works once, so try a new one")
	ErrTooManyCodes error = errs.Limit.Errorf("there have been too many wrong codes").
			Hint("wait ten minutes, or use a passkey")
)

// NeedsSecondFactor reads the environment anew, as the caller's copy may be as old as a long request.
func NeedsSecondFactor(tx *store.Tx, env store.Env) bool {
	now, _ := store.Envs.Get(tx, env.Name)
	return now.NeedsSecondFactor
}

// RequireSecondFactor sets an environment's rule. Under it, a session that began with a password alone opens nothing
// until its member adds a factor, and the tokens that it gave to apps end.
func RequireSecondFactor(tx *store.Tx, env store.Env, required bool) {
	store.Envs.Edit(tx, env.Name, func(env *store.Env) { env.NeedsSecondFactor = required })
	if required {
		store.Tokens.DeleteWhere(tx, env.Key(""), func(t store.Token) bool {
			session, _ := store.Sessions.Get(tx, env.Key(t.From))
			return !session.Verified
		})
	}
}

// FactorsOf returns a member's second factors.
func FactorsOf(tx *store.Tx, env store.Env, member string) store.SecondFactors {
	factors, _ := store.Factors.Get(tx, env.Key(member))
	return factors
}

// addFactor stores a new one. A member's first comes with recovery codes, and ends their other sessions, which began
// without it.
func addFactor(tx *store.Tx, env store.Env, who Visitor, add func(*store.SecondFactors)) (recovery []string) {
	factors := FactorsOf(tx, env, who.ID)
	if !factors.Any() {
		recovery, factors.Recovery = newRecoveryCodes()
		lockOut(tx, env, who.Member, who.Session)
	}
	add(&factors)
	store.Factors.Put(tx, env.Key(who.ID), factors)
	return recovery
}

// removeFactor keeps the last one while the environment requires it.
func removeFactor(tx *store.Tx, env store.Env, member string, remove func(*store.SecondFactors)) error {
	factors := FactorsOf(tx, env, member)
	remove(&factors)
	switch {
	case factors.Any():
		store.Factors.Put(tx, env.Key(member), factors)
	case NeedsSecondFactor(tx, env):
		return errs.Conflict.Errorf("%s requires a second factor, and this is your last", env.Name).
			Hint("add another first")
	default:
		dropFactors(tx, env, member)
	}
	return nil
}

func dropFactors(tx *store.Tx, env store.Env, member string) {
	store.Factors.Delete(tx, env.Key(member))
	tx.Shred(totpName(env, member))
}

func newRecoveryCodes() (codes, hashes []string) {
	for range recoveryCodes {
		code := strings.ToLower(rand.Text()[:recoveryLength])
		codes = append(codes, code[:4]+"-"+code[4:8]+"-"+code[8:12]+"-"+code[12:])
		hashes = append(hashes, digest(code))
	}
	return codes, hashes
}

// RenewRecoveryCodes replaces a member's, and returns the new ones.
func RenewRecoveryCodes(tx *store.Tx, env store.Env, member string) (codes []string, err error) {
	factors := FactorsOf(tx, env, member)
	if !factors.Any() {
		return nil, errs.Conflict.Errorf("recovery codes stand in for a second factor, and you have none").
			Hint("add a passkey or an authenticator app first")
	}
	codes, factors.Recovery = newRecoveryCodes()
	store.Factors.Put(tx, env.Key(member), factors)
	return codes, nil
}

// plainCode takes out what people and apps put between a code's characters.
func plainCode(typed string) string {
	return strings.ToLower(strings.Join(strings.Fields(strings.ReplaceAll(typed, "-", " ")), ""))
}

// SpendCode uses up a code from a member's authenticator app, or one of their recovery codes.
func (s *Service) SpendCode(tx *store.Tx, env store.Env, member, typed string) (wasRecovery bool, err error) {
	refund, err := s.guesses.spend(codeLimits(env, member))
	if err != nil {
		return false, ErrTooManyCodes
	}
	code, factors := plainCode(typed), FactorsOf(tx, env, member)
	secret, _ := tx.Unseal(totpName(env, member))
	if i := slices.Index(factors.Recovery, digest(code)); i >= 0 {
		factors.Recovery, wasRecovery = slices.Delete(factors.Recovery, i, i+1), true
	} else if step := stepOfCode(string(secret), code); factors.TOTP && step > factors.LastStep {
		factors.LastStep = step
	} else {
		return false, ErrWrongCode
	}
	refund()
	store.Factors.Put(tx, env.Key(member), factors)
	return wasRecovery, nil
}
