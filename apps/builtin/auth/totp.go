package auth

import (
	"crypto/rand"
	"net/url"
	"strings"
	"time"

	"github.com/pquerna/otp/hotp"

	"dodo/store"
	"dodo/store/util/errs"
)

// Authenticator apps agree only on the defaults of RFC 6238: SHA-1, six digits and this period.
const (
	totpPeriod = 30
	// totpKeyLength is 160 bits in base 32.
	totpKeyLength = 32
)

func totpName(env store.Env, member string) string {
	return sealedName(env, store.Key("totp", member, ""))
}

// TOTPKey is the secret of an authenticator app, in base 32.
type TOTPKey string

// NewTOTPKey returns one that is stored only once the member has typed a code from it.
func NewTOTPKey() TOTPKey { return TOTPKey((rand.Text() + rand.Text())[:totpKeyLength]) }

// IsWhole reports whether a key that has come back from a page is one that NewTOTPKey could have made.
func (key TOTPKey) IsWhole() bool {
	return len(key) == totpKeyLength && strings.Trim(string(key), "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567") == ""
}

// URL is what an authenticator app scans or opens.
func (key TOTPKey) URL(env store.Env, member string) string {
	query := url.Values{"secret": {string(key)}, "issuer": {env.Domain}}
	return "otpauth://totp/" + env.Domain + ":" + member + "?" + query.Encode()
}

// stepOfCode returns the period that a code is of, or zero. It allows for a clock that is off by one.
func stepOfCode(key, code string) int64 {
	now := time.Now().Unix() / totpPeriod
	for _, step := range []int64{now, now - 1, now + 1} {
		if hotp.Validate(code, uint64(step), key) {
			return step
		}
	}
	return 0
}

// AddTOTP gives a member an authenticator app, in place of any other, if the code is from that key. It returns the
// recovery codes that come with a first factor.
func AddTOTP(tx *store.Tx, env store.Env, who Visitor, key TOTPKey, typed string) (recovery []string, err error) {
	step := stepOfCode(string(key), plainCode(typed))
	if step == 0 || !key.IsWhole() {
		return nil, errs.Invalid.Errorf("that code does not go with this key").
			Hint("type the one that the app shows now, and check that your phone's clock is right")
	}
	tx.Seal(totpName(env, who.ID), []byte(key))
	return addFactor(tx, env, who, func(f *store.SecondFactors) { f.TOTP, f.LastStep = true, step }), nil
}

// RemoveTOTP takes a member's authenticator app away.
func RemoveTOTP(tx *store.Tx, env store.Env, member string) error {
	tx.Shred(totpName(env, member))
	return removeFactor(tx, env, member, func(f *store.SecondFactors) { f.TOTP = false })
}
