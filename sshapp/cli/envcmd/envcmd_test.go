package envcmd_test

import (
	"strings"
	"testing"

	"dodo/sshapp/internal/sshtest"
)

func TestAnEnvironmentFromStartToEnd(t *testing.T) {
	admin := sshtest.Start(t).Admin
	admin.OK("env list --json", "[]")
	admin.OK("env create home", "Environment home is ready at home.dodo.test.", "works once:\n  https://")
	admin.Fails(2, "env set home", "there is nothing to change")
	admin.OK("env set home --repair paused", "home is at revision ")
	admin.OK("env status home", "paused", "home.dodo.test is a reserved name")
	admin.OK("env history home", "REVISION", "admin")
	admin.Fails(2, "env resolve home --use both", `--use cannot be "both": give applied or main`)
	admin.OK("cert ca home --json", `{"pem":"-----BEGIN CERTIFICATE`)
	admin.OK("env delete home --confirm home", "Environment home is deleted.")
}

func TestOnlyTheLastLineOfAJobHasItsLink(t *testing.T) {
	out := sshtest.Start(t).Admin.OK("env create home --json")
	lines := strings.Split(strings.TrimSpace(out), "\n")
	if strings.Count(out, `"welcome"`) != 1 || !strings.Contains(lines[len(lines)-1], `"welcome":"https://`) {
		t.Errorf("got %s", out)
	}
}

func TestRecords(t *testing.T) {
	admin := sshtest.Start(t).Admin
	admin.OK("env create home")
	admin.OK("dns add home @ TXT v=spf1 mx -all")
	admin.OK("dns export home", `"v=spf1 mx -all"`)
	admin.OK("dns remove home @", "Removed 1 record.")
	admin.OK("dns ds --base", "dodo.test.")
	admin.Fails(2, "dns add home @ WRONG x", `there is no record type "WRONG"`)
	admin.Fails(2, "dns list ''", "ENV is empty")
	admin.Fails(2, "dns list --base home", "too many arguments")
}

func TestGitLFSIsRefused(t *testing.T) {
	sshtest.Start(t).Admin.Fails(1, "git-lfs-authenticate home upload", "dodo has no Git LFS; put the files")
}
