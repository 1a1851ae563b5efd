package moves_test

import (
	"testing"
	"time"

	"dodo/provision/authz"
	"dodo/provision/clusters"
	"dodo/provision/internal/downcluster"
	"dodo/provision/moves"
	"dodo/provision/provisiontest"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

// startWith returns a server whose environment home is on the cluster here. That is down, as are there and third.
func startWith(t *testing.T, move store.Move) *provisiontest.Server {
	s, kubeconfig := provisiontest.StartHome(t), downcluster.Kubeconfig(t)
	s.Update(func(tx *store.Tx) {
		store.Envs.Edit(tx, "home", func(env *store.Env) { env.Cluster, env.Move = "here", move })
		for _, name := range []string{"here", "there", "third"} {
			store.Clusters.Put(tx, name, store.Cluster{Name: name, Bootstrap: clusters.BootstrapVersion})
			tx.Seal(clusters.KubeconfigName(name), kubeconfig)
			expect.Must(t, s.ClusterOps.Clusters.Reconnect(tx, name))
		}
	})
	_, err := s.ClusterOps.List(t.Context(), s.Admin, "")
	expect.Must(t, err)
	return s
}

var (
	begun = store.Move{Cluster: "there"}
	left  = store.Move{Cluster: "there", Left: time.Now()}
)

func TestAMoveThatCannotWorkStartsNoJob(t *testing.T) {
	t.Parallel()
	overwritten := store.Move{Cluster: "there", Left: time.Now(), Overwritten: true}
	for _, c := range []struct {
		move   store.Move
		req    moves.Request
		code   errs.Code
		reason string
	}{
		{store.Move{}, moves.Request{Cluster: "here"}, errs.Conflict, "home is on here already"},
		{store.Move{}, moves.Request{Cluster: "nowhere"}, errs.NotFound, `no cluster "nowhere"`},
		{store.Move{}, moves.Request{Cluster: "there"}, errs.Unavailable, "is unreachable"},
		{store.Move{}, moves.Request{Back: true}, errs.Conflict, "no other cluster keeps the data"},
		{begun, moves.Request{Cluster: "third"}, errs.Conflict, "--abandon"},
		{left, moves.Request{Cluster: "third"}, errs.Conflict, "--confirm home"},
		{overwritten, moves.Request{Back: true}, errs.Conflict, "no longer whole"},
	} {
		s := startWith(t, c.move)
		c.req.Env = "home"
		_, err := s.Moves.Move(t.Context(), s.Admin, c.req)
		expect.Refused(t, err, c.code, c.reason)
		expect.Equal(t, "the move's job", s.Env("home").Move.Job, "")
	}
}

func TestOnlyAServerAdminLeavesACopyBehind(t *testing.T) {
	t.Parallel()
	s := startWith(t, left)
	ana := s.NewUserIn("home", "ana", store.Admin)
	end := func(actor *authz.Actor, req moves.End) error {
		req.Env = "home"
		_, err := s.Moves.End(t.Context(), actor, req)
		return err
	}
	expect.Refused(t, end(ana, moves.End{Abandon: true}), errs.Conflict, "home has moved to here")
	expect.Refused(t, end(ana, moves.End{}), errs.Unavailable, "there is unreachable", "add --force")
	expect.Refused(t, end(ana, moves.End{Force: true}), errs.Denied, "only a server admin")
	_, err := s.Moves.Move(t.Context(), ana, moves.Request{Env: "home", Back: true, Force: true})
	expect.Refused(t, err, errs.Denied, "only a server admin")

	s.Done(s.Moves.End(t.Context(), s.Admin, moves.End{Env: "home", Force: true}))
	expect.Equal(t, "the move", s.Env("home").Move, store.Move{})
}
