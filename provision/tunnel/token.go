package tunnel

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"dodo/store/util/errs"
)

const (
	tokenPrefix = "dodo-join-"
	secretSize  = 16
	// maxToken holds the longest host name.
	maxToken = 600
)

var tokenEncoding = base32.StdEncoding.WithPadding(base32.NoPadding)

// Token lets one cluster join. It says where dodo is, and which host key it must show there.
type Token struct {
	Address string
	// HostKey is the key's SHA-256.
	HostKey [sha256.Size]byte
	Secret  [secretSize]byte
}

// NewToken makes one with a new secret.
func NewToken(address string, hostKey ssh.PublicKey) Token {
	t := Token{Address: address, HostKey: sha256.Sum256(hostKey.Marshal())}
	_, _ = rand.Read(t.Secret[:]) // it never fails
	return t
}

// HashSecret is what dodo keeps of a token. It needs no salt, as a secret has 128 random bits.
func HashSecret(secret []byte) string { return fmt.Sprintf("%x", sha256.Sum256(secret)) }

// Spell returns the token as one word, with a checksum that tells a slip of the hand from a wrong token.
func (t Token) Spell() string {
	content := slices.Concat(t.HostKey[:], t.Secret[:], []byte(t.Address))
	content = binary.BigEndian.AppendUint32(content, crc32.ChecksumIEEE(content))
	return tokenPrefix + strings.ToLower(tokenEncoding.EncodeToString(content))
}

// ParseToken undoes Spell. It passes over the spaces and line ends that a mail or a terminal may have added.
func ParseToken(typed string) (t Token, err error) {
	const hint = "copy all of it from the line that `ssh dodo cluster invite NAME` has printed"
	typed = strings.ToLower(strings.Join(strings.Fields(typed), ""))
	spelled, ok := strings.CutPrefix(typed, tokenPrefix)
	if !ok || len(typed) > maxToken {
		return t, errs.Invalid.Errorf("this token is mistyped or of another kind, as one for a cluster starts with %s "+
			"and has at most %d characters", tokenPrefix, maxToken).Hint(hint)
	}
	content, _ := tokenEncoding.DecodeString(strings.ToUpper(spelled)) // what is wrong is not spelled the same again
	if fixed := len(t.HostKey) + len(t.Secret); len(content) > fixed+crc32.Size {
		copy(t.HostKey[:], content)
		copy(t.Secret[:], content[len(t.HostKey):])
		t.Address = string(content[fixed : len(content)-crc32.Size])
	}
	if t.Spell() != typed {
		return Token{}, errs.Invalid.Errorf("this token is mistyped or cut short").Hint(hint)
	}
	return t, nil
}
