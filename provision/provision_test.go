package provision_test

import (
	"context"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"testing"
	"time"

	"dodo/apps/builtin/dns"
	"dodo/provision"
	"dodo/provision/envs"
	"dodo/provision/provisiontest"
	"dodo/store"
	"dodo/store/util/expect"
)

// startAndStop returns what Start does, for a store that no server is using.
func startAndStop(t *testing.T, st *store.Store, configure func(*provision.Config)) error {
	t.Helper()
	zones, err := dns.Open(st, dns.Secondaries{})
	expect.Must(t, err)
	socket, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	expect.Must(t, err)
	defer func() { _ = socket.Close() }()
	config := provision.Config{
		BaseDomain: provisiontest.BaseDomain, PublicIPs: []netip.Addr{netip.MustParseAddr("127.0.0.1")}, VPN: socket,
	}
	configure(&config)
	result := make(chan error, 1)
	go func() {
		server, err := provision.Start(config, st, zones)
		if err == nil {
			server.Stop(context.Background())
		}
		result <- err
	}()
	select {
	case err = <-result:
	case <-time.After(expect.Patience):
		t.Fatal("the server hangs")
	}
	return err
}

func TestARefusedConfigurationNeitherHangsNorHarms(t *testing.T) {
	t.Parallel()
	s := provisiontest.Start(t)
	home, missing := s.CreateEnv("home"), filepath.Join(t.TempDir(), "no-catalog")
	s.Restart(func() {
		for reason, configure := range map[string]func(*provision.Config){
			`--base-domain: "dodo" is not a domain`: func(c *provision.Config) { c.BaseDomain = "dodo" },
			"--base-domain was dodo.test":           func(c *provision.Config) { c.BaseDomain = "other.test" },
			"no-catalog":                            func(c *provision.Config) { c.Catalog = missing },
			// This one is refused after all is wired, and before the engine has started.
			"--kubeconfig k.yaml": func(c *provision.Config) {
				c.KubeconfigName, c.Kubeconfig = "k.yaml", []byte("a: [")
			},
		} {
			err := startAndStop(t, s.Store, configure)
			if err == nil {
				t.Fatalf("it started, in spite of %s", reason)
			}
			expect.Contains(t, err.Error(), reason)
		}
		expect.Must(t, startAndStop(t, s.Store, func(*provision.Config) {}))
	})
	if got := s.Env("home"); got.ID != home.ID || got.State != store.EnvReady {
		t.Errorf("home is now %+v", got)
	}
}

func TestAStopInterruptsAJobAndTheNextStartFinishesIt(t *testing.T) {
	t.Parallel()
	s := provisiontest.Start(t)
	// The first commit waits for this lock, which ends with the server.
	unlock, err := s.Repos.Get("home").Lock(t.Context())
	expect.Must(t, err)
	job, err := s.Envs.Create(t.Context(), s.Admin, envs.Create{Name: "home"})
	expect.Must(t, err)
	leftover := filepath.Join(s.Backups.Apps.Staging.OutgoingDir(), "half-a-backup")
	expect.Must(t, os.MkdirAll(leftover, 0o700))

	s.Restart(unlock, func() {
		if env, _, err := store.Envs.Read(s.Store, "home"); env.State != store.EnvCreating {
			t.Errorf("after the stop, home is %s, %v", env.State, err)
		}
	})
	s.Done(job, nil)
	if _, err := os.Stat(leftover); err == nil || s.Env("home").State != store.EnvReady {
		t.Errorf("half a backup is left, or home is %s", s.Env("home").State)
	}
}
