package clusterops_test

import (
	"cmp"
	"fmt"
	"net/netip"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"dodo/deploy/preflight"
	"dodo/provision/authz"
	"dodo/provision/clusterops"
	"dodo/provision/internal/downcluster"
	"dodo/provision/provisiontest"
	"dodo/provision/tunnel"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

func invite(t *testing.T, s *provisiontest.Server, req clusterops.NewInvite) clusterops.Application {
	t.Helper()
	hostKey, _, _, _, err := ssh.ParseAuthorizedKey([]byte(provisiontest.NewKey(t)))
	expect.Must(t, err)
	req.Address, req.HostKey = "192.0.2.1:22", hostKey
	made, err := s.ClusterOps.Invite(t.Context(), s.Admin, req)
	expect.Must(t, err)
	token, err := tunnel.ParseToken(made.Token)
	expect.Must(t, err)
	return clusterops.Application{
		Secret: token.Secret[:], Findings: preflight.Findings{Identity: "identity of " + req.Name, Version: "v1.34.3"},
	}
}

func join(t *testing.T, s *provisiontest.Server, key string, app clusterops.Application) error {
	callback := netip.MustParseAddrPort("192.0.2.9:8282")
	entry := clusterops.Entry{Kubeconfig: downcluster.Kubeconfig(t), Callback: callback}
	return s.ClusterOps.Join(t.Context(), authz.Caller{Key: key}, app, entry)
}

// attic has an address of its own, so that dodo opens no port for it.
var attic = clusterops.NewInvite{Name: "attic", PublicIPs: []netip.Addr{netip.MustParseAddr("192.0.2.9")}}

func TestATokenThatDoesNotWorkSaysWhy(t *testing.T) {
	t.Parallel()
	s := provisiontest.Start(t)
	used, overtaken := invite(t, s, attic), invite(t, s, attic)
	expired := invite(t, s, clusterops.NewInvite{Name: "shed", Life: time.Nanosecond})
	withdrawn := invite(t, s, clusterops.NewInvite{Name: "barn"})
	expect.Must(t, errorOf(s.ClusterOps.Uninvite(s.Admin, "barn")))
	expect.Must(t, join(t, s, "SHA256:first", used))
	for reason, app := range map[string]clusterops.Application{
		"was used at": used, "expired at": expired, "was withdrawn at": withdrawn,
		"another has become attic": overtaken, "is not known to dodo": {Secret: []byte("guess")},
	} {
		expect.Refused(t, errorOf(s.ClusterOps.Admit(authz.Caller{Key: "SHA256:second"}, app)), errs.Denied, reason)
		expect.Refused(t, join(t, s, "SHA256:second", app), errs.Denied, reason)
	}
	admission, err := s.ClusterOps.Admit(authz.Caller{Key: "SHA256:first"}, used)
	if err != nil || !admission.HasJoined {
		t.Errorf("joining again gave %+v, %v", admission, err)
	}
}

func TestOfTwoWithOneTokenOneJoins(t *testing.T) {
	t.Parallel()
	s := provisiontest.Start(t)
	app, results := invite(t, s, attic), make(chan error)
	for _, key := range []string{"SHA256:one", "SHA256:other"} {
		go func() { results <- join(t, s, key, app) }()
	}
	first, second := <-results, <-results
	if (first == nil) == (second == nil) {
		t.Fatalf("got %v and %v", first, second)
	}
	expect.Refused(t, cmp.Or(first, second), errs.Denied, "works only once")
}

func TestAJoinHasTheCheckOfClusterAdd(t *testing.T) {
	t.Parallel()
	s := provisiontest.Start(t)
	app := invite(t, s, attic)
	app.Findings.NoStorage, app.Findings.Servers = true, []string{"another"}
	expect.Contains(t, fmt.Sprint(join(t, s, "SHA256:agent", app)),
		"leftovers of another dodo", "no default storage class", "invite it --with longhorn")
	app.Force = true
	expect.Must(t, join(t, s, "SHA256:agent", app))
}

func TestANewAgentEndsTheKeyOfTheOldOne(t *testing.T) {
	t.Parallel()
	s := provisiontest.Start(t)
	expect.Must(t, join(t, s, "SHA256:old", invite(t, s, attic)))
	expect.Must(t, join(t, s, "SHA256:new", invite(t, s, attic)))
	s.Restart()
	registry := s.ClusterOps.Clusters
	if registry.LinkOfKey("SHA256:old") != nil || registry.LinkOfKey("SHA256:new") == nil {
		t.Error("the link is not for the new key alone")
	}
}

func TestATokenLapsesWithItsMakersRights(t *testing.T) {
	t.Parallel()
	s := provisiontest.Start(t)
	app := invite(t, s, attic)
	s.Update(func(tx *store.Tx) {
		store.Users.Edit(tx, s.Admin.Name(), func(user *store.User) { user.Admin = false })
	})
	expect.Refused(t, join(t, s, "SHA256:agent", app), errs.Denied, "no longer a server admin's")
}

func TestAnInvitationsMistakesAreFoundByItsMaker(t *testing.T) {
	t.Parallel()
	s := provisiontest.Start(t)
	for reason, req := range map[string]clusterops.NewInvite{
		"cluster name":    {Name: "The Attic"},
		"30 days at most": {Name: "attic", Life: 31 * 24 * time.Hour},
		"label":           {Name: "attic", Labels: []string{"no label"}},
		"longhorm":        {Name: "attic", With: []string{"longhorm"}},
	} {
		expect.Contains(t, fmt.Sprint(errorOf(s.ClusterOps.Invite(t.Context(), s.Admin, req))), reason)
	}
}
