package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/charmbracelet/keygen"

	"dodo/provision/people"
	"dodo/store"
	"dodo/store/util/errs"
)

// generatedKeyPath is the private key that dodo makes for an operator who has none.
func generatedKeyPath(st *store.Store) string { return filepath.Join(st.Dir(), "admin_ed25519") }

// ensureAdmin gives a server with no admin its first one.
func ensureAdmin(st *store.Store, keyFile string) error {
	found, err := people.HasAdmin(st)
	if err != nil {
		return err
	}
	if found {
		return nil
	}
	if keyFile != "" {
		return addAdminKeys(st, keyFile)
	}
	added := addKeysFromHome(st)
	if added {
		return nil
	}
	if err := generateKey(generatedKeyPath(st)); err != nil {
		return fmt.Errorf("make a key for the admin: %w", err)
	}
	return addAdminKeys(st, generatedKeyPath(st)+".pub")
}

// generateKey puts a pair of keys on the disk. It keeps the private key of a start that was cut off.
func generateKey(path string) error {
	pair, err := keygen.New(path, keygen.WithKeyType(keygen.Ed25519))
	if err != nil {
		return err
	}
	if err := store.WriteFile(path, pair.RawPrivateKey(), 0o600); err != nil {
		return err
	}
	return store.WriteFile(path+".pub", []byte(pair.AuthorizedKey()+"\n"), 0o600)
}

// addKeysFromHome gives the admin the keys in ~/.ssh, and reports whether any was usable.
func addKeysFromHome(st *store.Store) (added bool) {
	home, err := os.UserHomeDir()
	if err != nil {
		return false
	}
	files, _ := filepath.Glob(filepath.Join(home, ".ssh", "id_*.pub")) // the pattern is valid
	for _, file := range files {
		if err := addAdminKeys(st, file); err != nil {
			// An old DSA key or a certificate beside good keys is no reason to stop.
			fmt.Fprintln(os.Stderr, "Skipped", err)
			continue
		}
		added = true
	}
	return added
}

func addAdminKeys(st *store.Store, file string) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return errs.Invalid.Errorf("--admin-key: %w", err)
	}
	keys, err := people.AdmitAdmin(st, data)
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	for _, key := range keys {
		fmt.Printf("The user %s signs in with the key %s, from %s\n", people.FirstAdmin, key.Fingerprint, file)
	}
	return nil
}
