package doctor_test

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"dodo/provision"
	"dodo/provision/doctor"
	"dodo/provision/provisiontest"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

// examine returns a line for each finding.
func examine(t *testing.T, s *provisiontest.Server) (lines []string) {
	t.Helper()
	found := func(f doctor.Finding) {
		if (f.Fix == "") != (f.Result == doctor.Fine) {
			t.Errorf("every fault has a fix, and nothing else: %+v", f)
		}
		lines = append(lines, fmt.Sprintf("%s %s: %s; %s", f.Area, f.Result, f.Text, f.Fix))
	}
	report := doctor.Report{Found: found, Waiting: func(doctor.Progress) {}}
	expect.Must(t, s.Doctor.Examine(t.Context(), s.Admin, report))
	return lines
}

func TestANewServerLacksOnlyAClusterAndBackups(t *testing.T) {
	t.Parallel()
	s := provisiontest.Start(t)
	s.CreateEnv("home")
	var got []string
	// The first is about the store, and so depends on this machine's disk.
	for _, line := range examine(t, s)[1:] {
		verdict, _, _ := strings.Cut(line, ":")
		got = append(got, verdict)
	}
	want := []string{
		"charts ok", "images ok", "clusters warning", "addresses ok", "dns ok", "certificates ok",
		"apps ok", "jobs ok", "backups warning", "alerts ok", "repositories ok",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	err := s.Doctor.Examine(t.Context(), s.NewUserIn("home", "ana", store.Admin), doctor.Report{})
	expect.Refused(t, err, errs.Denied, "only a server admin may do that")
}

func TestEachFaultIsFoundBesideTheOthers(t *testing.T) {
	t.Parallel()
	s := provisiontest.Start(t, func(config *provision.Config) {
		config.PublicIPs = []netip.Addr{netip.MustParseAddr("192.0.2.1")}
		config.Listening = map[string]netip.AddrPort{"dns-listen": netip.MustParseAddrPort("127.0.0.1:53")}
	})
	s.CreateEnv("home")
	s.Update(func(tx *store.Tx) {
		store.Envs.Put(tx, "half", store.Env{ID: "id1", Name: "half", State: store.EnvFailed, Job: "7"})
		store.Envs.Put(tx, "old", store.Env{ID: "id2", Name: "old", State: store.EnvDeleting})
	})
	masterKey, _ := s.Store.MasterKey()
	expect.Must(t, os.Chmod(masterKey, 0o644))
	expect.Must(t, s.Repos.Get("stray").Init())
	commit := s.Main("home").Commit
	expect.Must(t, os.Remove(filepath.Join(s.Repos.Get("home").Dir(), "objects", commit[:2], commit[2:])))

	expect.Contains(t, strings.Join(examine(t, s), "\n"),
		"store warning: the master key is open to every user of this machine; chmod 600",
		"repositories warning: "+s.Repos.Get("stray").Dir()+" belongs to no environment",
		"repositories problem: the repository of home is damaged",
		"addresses warning: dodo listens on 127.0.0.1:53, which only this machine reaches; set --dns-listen",
		"apps problem: half was not fully created; ssh dodo job retry 7",
		"apps problem: old was not fully deleted; ssh dodo env delete old --confirm old")
}

func TestADataFolderThatIsLostUnderARunningServerIsAProblem(t *testing.T) {
	t.Parallel()
	s := provisiontest.Start(t)
	for _, name := range []string{store.FileName, store.MasterKeyName} {
		expect.Must(t, os.Remove(filepath.Join(s.Store.Dir(), name)))
	}
	expect.Contains(t, strings.Join(examine(t, s), "\n"),
		"store problem: "+store.FileName+" has been deleted or replaced",
		"is gone or has changed, so dodo would not start again; before dodo stops, run `ssh dodo backup`")
}
