package auth

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/crypto/argon2"
	"golang.org/x/text/unicode/norm"

	"dodo/store/util/errs"
)

const (
	// MinPassword counts characters, and maxPassword bytes.
	MinPassword = 8
	maxPassword = 1024

	// These are OWASP's figures for argon2id.
	hashMemory = 19 << 10
	hashPasses = 2
	hashFormat = "$argon2id$v=19$m=%d,t=%d,p=1"

	// maxHashing bounds the memory and cores that passwords take; maxWaiting the queue.
	maxHashing = 2
	maxWaiting = 32
)

// Errors of signing in.
var (
	ErrWrongPassword error = errs.Denied.Errorf("that name and password do not match")
	ErrTooMany       error = errs.Limit.Errorf("there have been too many attempts").
				Hint("wait a minute, then try again")
)

type hasher struct{ running, waiting chan struct{} }

func newHasher() hasher {
	return hasher{make(chan struct{}, maxHashing), make(chan struct{}, maxHashing+maxWaiting)}
}

func (h hasher) hash(ctx context.Context, password string, salt []byte, memory, passes uint32) (string, error) {
	select {
	case h.waiting <- struct{}{}:
		defer func() { <-h.waiting }()
	default:
		return "", ErrTooMany
	}
	select {
	case h.running <- struct{}{}:
		defer func() { <-h.running }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	// Keyboards differ in how they spell one accented letter.
	key := argon2.IDKey([]byte(norm.NFKC.String(password)), salt, passes, memory, 1, 32)
	encode := base64.RawStdEncoding.EncodeToString
	return fmt.Sprintf(hashFormat+"$%s$%s", memory, passes, encode(salt), encode(key)), nil
}

// HashPassword checks a new password, and returns what is stored of it.
func (s *Service) HashPassword(ctx context.Context, password string) (string, error) {
	if utf8.RuneCountInString(password) < MinPassword || len(password) > maxPassword {
		return "", errs.Invalid.Errorf("a password has from %d to %d characters", MinPassword, maxPassword)
	}
	return s.hasher.hash(ctx, password, []byte(rand.Text()), hashMemory, hashPasses)
}

// verify takes as long for a member who does not exist or has no password.
func (h hasher) verify(ctx context.Context, password, stored string) error {
	memory, passes, salt := uint32(hashMemory), uint32(hashPasses), []byte("no such member")
	if parts := strings.Split(stored, "$"); len(parts) == 6 {
		_, _ = fmt.Sscanf(stored, hashFormat, &memory, &passes) // what does not parse does not match
		salt, _ = base64.RawStdEncoding.DecodeString(parts[4])
	}
	again, err := h.hash(ctx, password, salt, memory, passes)
	if err != nil {
		return err
	}
	if !equal(again, stored) {
		return ErrWrongPassword
	}
	return nil
}
