package store

import (
	"path"
	"slices"
	"strings"
)

// indexed is a record that can also be found by some terms, such as its owner. Put and Delete keep the index.
type indexed interface{ terms(key string) []string }

func (e Env) terms(string) []string { return []string{Key("cluster", e.Cluster)} }

func (k SSHKey) terms(string) []string { return []string{Key("holder", k.User, k.Deploys)} }

// The key of every grant ends in its user.
func (Role) terms(key string) []string { return []string{Key("user", path.Base(key))} }

// EnvNamesOn lists the environments of a cluster.
func EnvNamesOn(tx *Tx, cluster string) []string { return Envs.find(tx, Key("cluster", cluster)) }

// GrantedEnvs names the environments in which a user has been given a role.
func GrantedEnvs(tx *Tx, user string) (names []string) {
	for _, key := range Grants.find(tx, Key("user", user)) {
		names = append(names, path.Dir(key))
	}
	slices.Sort(names) // among keys, a-b comes before a
	return names
}

// AppGrantsOf lists the keys of a user's roles for single apps.
func AppGrantsOf(tx *Tx, user string) []string { return AppGrants.find(tx, Key("user", user)) }

// KeysOf returns those of a user or, with no user, the deploy keys of an environment.
func KeysOf(tx *Tx, user, env string) (keys []SSHKey) {
	for _, fingerprint := range Keys.find(tx, Key("holder", user, env)) {
		key, _ := Keys.Get(tx, fingerprint)
		keys = append(keys, key)
	}
	return keys
}

// index holds Key(term, key) for each term of each record.
func (t Table[T]) index() Table[bool] { return Table[bool](t + "-index") }

// find lists the keys of the records that have a term.
func (t Table[T]) find(tx *Tx, term string) []string {
	prefix := Key(term, "")
	keys := t.index().Keys(tx, prefix)
	for i := range keys {
		keys[i] = strings.TrimPrefix(keys[i], prefix)
	}
	return keys
}

// updateIndex comes before a key gets a record, or with nil loses it.
func (t Table[T]) updateIndex(tx *Tx, key string, record *T) {
	if _, isIndexed := any(record).(indexed); !isIndexed {
		return
	}
	var terms []string
	if record != nil {
		terms = any(record).(indexed).terms(key)
	}
	if old, exists := t.Get(tx, key); exists {
		for _, term := range any(old).(indexed).terms(key) {
			if !slices.Contains(terms, term) {
				t.index().Delete(tx, Key(term, key))
			}
		}
	}
	for _, term := range terms {
		if !t.index().Has(tx, Key(term, key)) {
			t.index().Put(tx, Key(term, key), true)
		}
	}
}

func (t Table[T]) buildIndex(tx *Tx) {
	for _, key := range t.Keys(tx, "") {
		record, _ := t.Get(tx, key)
		t.updateIndex(tx, key, &record)
	}
}
