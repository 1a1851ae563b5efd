package restic

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"path"
	"slices"
	"time"

	"golang.org/x/crypto/poly1305" //nolint:staticcheck // restic's format asks for it
	"golang.org/x/crypto/scrypt"
)

// keyFile holds a repository's master key, as restic's "References" describe it.
type keyFile struct {
	Created  time.Time `json:"created"`
	Username string    `json:"username"`
	KDF      string    `json:"kdf"`
	N        int       `json:"N"`
	R        int       `json:"r"`
	P        int       `json:"p"`
	Salt     []byte    `json:"salt"`
	Data     []byte    `json:"data"`
}

// quickenKey replaces a new repository's key file. restic makes one that takes half a second to open, at every run and
// within an app's pause. That slows the guessing of a password, and a random key cannot be guessed.
func (r *Repository) quickenKey(ctx context.Context) error {
	var master []byte
	err := r.read(ctx, []string{"cat", "masterkey", "--quiet"}, func(printed io.Reader) (err error) {
		master, err = io.ReadAll(printed)
		return err
	})
	if err != nil {
		return err
	}
	file, err := newKeyFile(r.Key, master)
	if err != nil {
		return err
	}
	id := fmt.Sprintf("%x", sha256.Sum256(file))
	if err := r.Storage.Save(ctx, path.Join(keyFolder, id), file); err != nil {
		return r.wrap(err)
	}
	return r.removeWhere(ctx, keyFolder, func(name string) bool { return name != id })
}

func newKeyFile(key string, master []byte) ([]byte, error) {
	file := keyFile{Created: time.Now().UTC(), Username: "dodo", KDF: "scrypt", N: 1024, R: 8, P: 1}
	file.Salt = make([]byte, 64)
	nonce := make([]byte, aes.BlockSize)
	_, _ = rand.Read(file.Salt) // it never fails
	_, _ = rand.Read(nonce)
	derived, err := scrypt.Key([]byte(key), file.Salt, file.N, file.R, file.P, 64)
	if err != nil {
		return nil, err
	}
	forData, _ := aes.NewCipher(derived[:32]) // these are lengths that AES takes
	forMAC, _ := aes.NewCipher(derived[32:48])
	sealed := make([]byte, len(master))
	cipher.NewCTR(forData, nonce).XORKeyStream(sealed, master)
	var oneTimeKey [32]byte
	var mac [poly1305.TagSize]byte
	copy(oneTimeKey[:], derived[48:])
	forMAC.Encrypt(oneTimeKey[16:], nonce)
	poly1305.Sum(&mac, sealed, &oneTimeKey)
	file.Data = slices.Concat(nonce, sealed, mac[:])
	return json.Marshal(file)
}
