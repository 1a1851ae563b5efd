package people

import (
	"cmp"
	"strings"
	"time"

	"dodo/provision/authz"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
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

func keysOf(tx *store.Tx, user string) []store.SSHKey { return store.KeysOf(tx, user, "") }

// register gives keys to the holder named in the pattern: a user, or an environment. A key that the holder has
// already stays as it is.
func register(tx *store.Tx, keys []store.SSHKey, holder store.SSHKey) (views []Key, err error) {
	isHolders := func(key store.SSHKey) bool { return key.User == holder.User && key.Deploys == holder.Deploys }
	for _, key := range keys {
		earlier, exists := store.Keys.Get(tx, key.Fingerprint)
		switch {
		case !exists:
			key.User, key.Deploys, key.Added = holder.User, holder.Deploys, time.Now().UTC()
			key.App, key.Writes = holder.App, holder.Writes
			store.Keys.Put(tx, key.Fingerprint, key)
		case isHolders(earlier) && earlier.App == holder.App && earlier.Writes == holder.Writes:
			key = earlier
		default:
			return nil, errs.Exists.Errorf("the key %s is already in use, and a key has one holder", key.Fingerprint).
				Hint("make a new one with ssh-keygen -t ed25519")
		}
		views = append(views, keyView(key))
	}
	if len(store.KeysOf(tx, holder.User, holder.Deploys)) > maxKeys {
		return nil, errs.Limit.Errorf("that would be more than the limit of %d keys", maxKeys).Hint("remove some first")
	}
	return views, nil
}

// keyHolder returns whose keys a command is about: the actor's, unless a server admin says otherwise.
func keyHolder(tx *store.Tx, actor *authz.Actor, name string) (store.User, error) {
	name = cmp.Or(name, actor.Name())
	if name != actor.Name() {
		if err := actor.NeedAdminIn(tx); err != nil {
			return store.User{}, err
		}
	}
	return FindUser(tx, actor, name)
}

// AddKeys registers the public keys in a file, all or none.
func (s *Service) AddKeys(actor *authz.Actor, user string, file []byte) (added []Key, err error) {
	err = actor.Update(func(tx *store.Tx) error {
		holder, err := keyHolder(tx, actor, user)
		if err != nil {
			return err
		}
		keys, err := parseKeys(file)
		if err != nil {
			return err
		}
		added, err = register(tx, keys, store.SSHKey{User: holder.Name})
		if err != nil {
			return err
		}
		for _, key := range added {
			actor.DescribeMore(key.Fingerprint)
		}
		return nil
	})
	return added, err
}

// Keys lists a user's keys.
func (s *Service) Keys(actor *authz.Actor, user string) (list []Key, err error) {
	err = s.Store.View(func(tx *store.Tx) error {
		holder, err := keyHolder(tx, actor, user)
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
func (s *Service) RemoveKey(actor *authz.Actor, fingerprint string) (view Key, err error) {
	err = actor.Update(func(tx *store.Tx) error {
		key, ok := store.Keys.Get(tx, fullFingerprint(fingerprint))
		mayRemove := key.User == actor.Name() || actor.Role(tx, key.Deploys) == store.Admin
		if !ok || !mayRemove {
			return errs.NotFound.Errorf("there is no key %q", text.Shorten(fingerprint, 60)).
				Hint("list yours with: ssh dodo key list")
		}
		if holder, _ := store.Users.Get(tx, key.User); holder.Admin && len(keysOf(tx, key.User)) == 1 {
			return errs.Conflict.Errorf("that is an admin's last key").
				Hint("first add another with: ssh dodo key add --user %s", key.User)
		}
		if env, ok := store.Envs.Get(tx, key.Deploys); ok {
			actor.About(target.RefTo(env))
		}
		store.Keys.Delete(tx, key.Fingerprint)
		s.Rights.RecheckAfter(tx)
		view = keyView(key)
		return nil
	})
	return view, err
}
