package people

import (
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"dodo/provision/audit"
	"dodo/store"
)

// FirstAdmin is the name of the user that a new server starts with.
const FirstAdmin = "admin"

// recoveryFile holds the keys that `dodo recover` leaves for a running server.
const recoveryFile = "recover.pub"

// HasAdmin reports whether anybody can administer the server.
func HasAdmin(st *store.Store) (found bool, err error) {
	err = st.View(func(tx *store.Tx) error {
		found = adminCanSignIn(tx)
		return nil
	})
	return found, err
}

// CheckKeys refuses a file that AdmitAdmin could not read.
func CheckKeys(file []byte) error {
	_, err := parseKeys(file)
	return err
}

// AdmitAdmin makes the user admin a server admin with the keys in a file. Only someone who holds the data folder can
// call it.
func AdmitAdmin(st *store.Store, keyFile []byte) (added []Key, err error) {
	keys, err := parseKeys(keyFile)
	if err != nil {
		return nil, err
	}
	err = st.Update(func(tx *store.Tx) error {
		user, ok := store.Users.Get(tx, FirstAdmin)
		if !ok {
			user = store.User{Name: FirstAdmin, Created: time.Now().UTC()}
		}
		user.Admin = true
		store.Users.Put(tx, user.Name, user)
		added, err = register(tx, keys, store.SSHKey{User: FirstAdmin})
		if err != nil {
			return err
		}
		for _, key := range added {
			audit.Record(tx, store.AuditEntry{
				User: audit.SystemUser, From: "the server's machine", Action: "admit " + key.Fingerprint + " as admin",
			})
		}
		return nil
	})
	return added, err
}

// LeaveAdminKeys is AdmitAdmin for a data folder that a running server holds. The server takes the keys up at its
// next connection.
func LeaveAdminKeys(dataDir string, keyFile []byte) error {
	if err := CheckKeys(keyFile); err != nil {
		return err
	}
	// The server may run as another user.
	return store.WriteFile(filepath.Join(dataDir, recoveryFile), keyFile, 0o644)
}

// AdmitLeftKeys takes up what LeaveAdminKeys left, if anything.
func (s *Service) AdmitLeftKeys() {
	if err := s.admitLeftKeys(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		slog.Error("cannot admit the keys from dodo recover", "error", err)
	}
}

func (s *Service) admitLeftKeys() error {
	path := filepath.Join(s.Store.Dir(), recoveryFile)
	keyFile, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	_, err = AdmitAdmin(s.Store, keyFile)
	// If a power cut brought the file back, it would admit a key that has been removed since.
	return errors.Join(err, os.Remove(path), store.Sync(s.Store.Dir()))
}
