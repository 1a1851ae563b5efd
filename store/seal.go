package store

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/chacha20poly1305"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

const (
	sealed Table[[]byte] = "sealed"
	// proofName is sealed in every store, to tell a wrong master key at once.
	proofName = "master-key-proof"
)

// Seal stores a secret, encrypted under the master key and bound to its name.
func (tx *Tx) Seal(name string, secret []byte) {
	nonce := make([]byte, chacha20poly1305.NonceSizeX)
	_, _ = rand.Read(nonce) // never fails
	sealed.Put(tx, name, tx.store.aead.Seal(nonce, nonce, secret, []byte(name)))
}

// Unseal returns the secret stored under name, if there is one.
func (tx *Tx) Unseal(name string) ([]byte, bool) {
	box, ok := sealed.Get(tx, name)
	if !ok {
		return nil, false
	}
	n := min(len(box), chacha20poly1305.NonceSizeX)
	nonce := make([]byte, chacha20poly1305.NonceSizeX)
	copy(nonce, box)
	secret, err := tx.store.aead.Open(nil, nonce, box[n:], []byte(name))
	return secret, !tx.failed(string(sealed), err)
}

// Shred removes the secrets whose names start with prefix.
func (tx *Tx) Shred(prefix string) { sealed.DeleteAll(tx, prefix) }

// Secret is Unseal in a transaction of its own; a missing secret is nil.
func (s *Store) Secret(name string) (secret []byte, err error) {
	err = s.View(func(tx *Tx) error {
		secret, _ = tx.Unseal(name)
		return nil
	})
	return secret, err
}

// SecretOnce returns the secret under name. If there is none, it stores what
// generate returns first, so that every caller gets the same one.
func (s *Store) SecretOnce(name string, generate func() ([]byte, error)) ([]byte, error) {
	secret, err := s.Secret(name)
	if secret != nil || err != nil {
		return secret, err
	}
	secret, err = generate()
	if err != nil {
		return nil, err
	}
	err = s.Update(func(tx *Tx) error {
		if earlier, ok := tx.Unseal(name); ok {
			secret = earlier
		} else {
			tx.Seal(name, secret)
		}
		return nil
	})
	return secret, err
}

func (s *Store) loadMasterKey(path string) error {
	_, used, err := sealed.Read(s, proofName)
	if err != nil {
		return err
	}
	data, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && used:
		return errs.NotFound.Errorf("the master key %s is missing, and this store's secrets are sealed under it", path).
			Hint("put it back, or name it with --master-key")
	case errors.Is(err, fs.ErrNotExist):
		key := make([]byte, chacha20poly1305.KeySize)
		_, _ = rand.Read(key) // never fails
		data = []byte(hex.EncodeToString(key) + "\n")
		err = WriteFile(path, data, 0o600)
	case err == nil && !used:
		syncOwnKey(path)
	}
	if err != nil {
		return fmt.Errorf("master key: %w", err)
	}
	s.masterKey, s.masterKeyPath = data, path
	spelled, err := text.Decode(data)
	if err != nil {
		return fmt.Errorf("the master key %s must hold 64 hex digits, but %w", path, err)
	}
	key, err := hex.DecodeString(strings.TrimSpace(spelled))
	if err != nil || len(key) != chacha20poly1305.KeySize {
		return errs.Invalid.Errorf(
			"the master key %s must hold 64 hex digits, as `openssl rand -hex 32` prints them", path)
	}
	s.aead, err = chacha20poly1305.NewX(key)
	if err != nil {
		return err
	}
	_, err = s.SecretOnce(proofName, func() ([]byte, error) { return []byte(proofName), nil })
	if err != nil && used {
		return errs.Invalid.Errorf("the master key %s is not the one that this store was sealed under", path).
			Hint("name the right one with --master-key")
	}
	return err
}

// syncOwnKey is for a key that the operator may have written a moment ago. It may as well
// be in a pipe or on a disk that is read-only, where a sync fails and is not needed.
func syncOwnKey(path string) {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		_ = Sync(path)
		_ = Sync(filepath.Dir(path))
	}
}

// MasterKey returns the path and content of the key's file.
func (s *Store) MasterKey() (path string, content []byte) { return s.masterKeyPath, s.masterKey }
