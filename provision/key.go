package provision

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"dodo/store"
	"dodo/store/util/text"
)

// maxKeys is per user, and for the deploy keys of one environment.
const maxKeys = 100

// Key is a registered public key.
type Key struct {
	Fingerprint string    `json:"fingerprint"`
	Type        string    `json:"type"`
	User        string    `json:"user"`
	Comment     string    `json:"comment"`
	Added       time.Time `json:"added"`
}

func keyView(key store.SSHKey) Key {
	kind, _, _ := strings.Cut(key.Public, " ")
	return Key{Fingerprint: key.Fingerprint, Type: kind, User: key.User, Comment: key.Comment, Added: key.Added}
}

func keysWhere(tx *store.Tx, chosen func(store.SSHKey) bool) (keys []store.SSHKey) {
	for _, key := range store.Keys.Scan(tx, "") {
		if chosen(key) {
			keys = append(keys, key)
		}
	}
	return keys
}

func keysOf(tx *store.Tx, user string) []store.SSHKey {
	return keysWhere(tx, func(key store.SSHKey) bool { return key.User == user })
}

// register gives keys to the holder named in the pattern: a user, or an
// environment. A key that the holder has already stays as it is.
func register(tx *store.Tx, keys []store.SSHKey, holder store.SSHKey) (views []Key, err error) {
	same := func(key store.SSHKey) bool { return key.User == holder.User && key.Deploys == holder.Deploys }
	for _, key := range keys {
		if earlier, ok := store.Keys.Get(tx, key.Fingerprint); !ok {
			key.User, key.Deploys, key.Added = holder.User, holder.Deploys, time.Now().UTC()
			store.Keys.Put(tx, key.Fingerprint, key)
		} else if key = earlier; !same(key) {
			return nil, fmt.Errorf("the key %s is already in use, and a key has one holder; make a new one with ssh-keygen -t ed25519", key.Fingerprint)
		}
		views = append(views, keyView(key))
	}
	if len(keysWhere(tx, same)) > maxKeys {
		return nil, fmt.Errorf("that would be more than the limit of %d keys; remove some first", maxKeys)
	}
	return views, nil
}

// keyHolder returns whose keys a command is about: the actor's, unless a server admin says otherwise.
func (a *Actor) keyHolder(tx *store.Tx, name string) (store.User, error) {
	if name = cmp.Or(name, a.user.Name); name != a.user.Name {
		if err := a.needAdmin(tx); err != nil {
			return store.User{}, err
		}
	}
	return a.findUser(tx, name)
}

// AddKeys registers the public keys in a file, all or none.
func (a *Actor) AddKeys(user string, file []byte) (added []Key, err error) {
	err = a.update(func(tx *store.Tx) error {
		holder, err := a.keyHolder(tx, user)
		if err != nil {
			return err
		}
		keys, err := parseKeys(file)
		if err != nil {
			return err
		}
		added, err = register(tx, keys, store.SSHKey{User: holder.Name})
		for _, key := range added {
			a.caller.Action += " " + key.Fingerprint
		}
		return err
	})
	return added, err
}

// Keys lists a user's keys.
func (a *Actor) Keys(user string) (list []Key, err error) {
	err = a.store.View(func(tx *store.Tx) error {
		holder, err := a.keyHolder(tx, user)
		if err != nil {
			return err
		}
		for _, key := range keysOf(tx, holder.Name) {
			list = append(list, keyView(key))
		}
		return nil
	})
	return list, err
}

func fullFingerprint(typed string) string { return "SHA256:" + strings.TrimPrefix(typed, "SHA256:") }

// RemoveKey removes a key, which ends whatever it is doing.
func (a *Actor) RemoveKey(fingerprint string) (view Key, err error) {
	err = a.update(func(tx *store.Tx) error {
		key, ok := store.Keys.Get(tx, fullFingerprint(fingerprint))
		if mayRemove := key.User == a.user.Name || a.role(tx, key.Deploys) == store.Admin; !ok || !mayRemove {
			return fmt.Errorf("there is no key %q; list yours with: ssh dodo key list", text.Shorten(fingerprint, 60))
		}
		if holder, _ := store.Users.Get(tx, key.User); holder.Admin && len(keysOf(tx, key.User)) == 1 {
			return errors.New("that is an admin's last key; first add another with: ssh dodo key add --user " + key.User)
		}
		if env, ok := store.Envs.Get(tx, key.Deploys); ok {
			a.about(refTo(env))
		}
		store.Keys.Delete(tx, key.Fingerprint)
		a.rightsChanged(tx)
		view = keyView(key)
		return nil
	})
	return view, err
}
