package target

import (
	"encoding/json"
	"errors"
	"reflect"
	"testing"

	"dodo/store"
	"dodo/store/storetest"
	"dodo/store/util/expect"
)

func TestRefsAreSpelledAsInStoredJobs(t *testing.T) {
	revision := store.Revision{Hash: "h", Commit: "c", Source: "hello", Version: "1", Digest: "d", SpecHash: "s"}
	const pinned = `{"env":"home","id":"id1","app":"web","revision":` +
		`{"hash":"h","commit":"c","source":"hello","version":"1","digest":"d","shape":"s"}}`
	for stored, ref := range map[string]any{
		`{"env":"home","id":"id1"}`:                         RefTo(home),
		`{"env":"","id":""}`:                                Fleet.Ref(),
		`{"env":"","id":"","cluster":"edge"}`:               edge.Ref(),
		`{"env":"","id":"","cluster":"edge","app":"proxy"}`: RefToApp(edge, "proxy"),
		`{"env":"home","id":"id1","app":"web"}`:             RefToApp(OfEnv(home), "web"),
		pinned:                                              RefToApp(OfEnv(home), "web").At(revision),
	} {
		written, err := json.Marshal(ref)
		expect.Must(t, err)
		read := reflect.New(reflect.TypeOf(ref))
		expect.Must(t, json.Unmarshal([]byte(stored), read.Interface()))
		if string(written) != stored || !reflect.DeepEqual(read.Elem().Interface(), ref) {
			t.Errorf("%s is written as %s, and read as %+v", stored, written, read.Elem())
		}
	}
}

func TestKeysAndClaimsAreSpelledAsInTheStore(t *testing.T) {
	placed := home
	placed.Cluster = "edge"
	for want, got := range map[string]string{
		"home/web":             RefToApp(OfEnv(placed), "web").Key(),
		"infra:edge/proxy":     RefToApp(edge, "proxy").Key(),
		"app/home/web":         RefToApp(OfEnv(home), "web").Claim().Key,
		"app/infra:edge/proxy": RefToApp(edge, "proxy").Claim().Key,
		"env/id1":              OfEnv(home).Claims()[0].Key,
		"walls/id1":            IsolationClaim(home).Key,
		"cluster/edge":         ClusterClaim("edge").Key,
		"infra":                edge.Scope(),
		"id1":                  OfEnv(home).Scope(),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if got := OfEnv(placed).Ref(); got != (Ref{EnvRef: RefTo(home)}) {
		t.Errorf("an environment's ref depends on its cluster: %+v", got)
	}
}

func TestARefNamesNoLaterEnvironmentOfTheSameName(t *testing.T) {
	st, ref := storetest.Open(t), OfEnv(home).Ref()
	storetest.Update(t, st, func(tx *store.Tx) { store.Envs.Put(tx, "home", home) })
	at, err := ref.Load(st)
	expect.Must(t, err)

	storetest.Update(t, st, func(tx *store.Tx) {
		store.Envs.Edit(tx, "home", func(env *store.Env) { env.ID = "id2" })
		if _, err := at.Reload(tx); !errors.Is(err, ErrEnvGone) {
			t.Errorf("reloading gave %v", err)
		}
	})
	if _, err := ref.Load(st); !errors.Is(err, ErrEnvGone) {
		t.Errorf("loading gave %v", err)
	}
}

func TestOnlyAClustersOwnTraefikIsItsIngress(t *testing.T) {
	if !RefToApp(edge, "traefik").IsIngress() || RefToApp(OfEnv(home), "traefik").IsIngress() {
		t.Error("a tenant's app passes for the ingress, or the cluster's does not")
	}
}
