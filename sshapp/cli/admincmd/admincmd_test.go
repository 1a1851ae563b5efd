package admincmd_test

import (
	"strings"
	"testing"

	"dodo/sshapp/internal/sshtest"
)

func TestAKubeconfigIsAskedOnlyOfAnAdmin(t *testing.T) {
	server := sshtest.Start(t)
	server.NewUser("ana").Fails(1, "cluster add edge", "only a server admin")
	server.Admin.Fails(1, "cluster add edge", "standard input is empty")
	server.Admin.Fails(1, "cluster check", "standard input is empty")
}

func TestClusterSettings(t *testing.T) {
	admin := sshtest.Start(t).Admin
	admin.OK("cluster list --json", "[]")
	admin.Fails(2, "cluster set edge", "there is nothing to change")
	admin.Fails(2, "cluster set edge --public-ip 0.0.0.0", "give an address that visitors can reach")
	admin.Fails(1, "cluster set edge --label region=eu", `"edge"`)
}

func TestABackupHasStandardOutputToItself(t *testing.T) {
	admin := sshtest.Start(t).Admin
	got := admin.Run("backup")
	if got.Exit != 0 || !strings.HasPrefix(got.Stdout, "age-encryption.org/") ||
		!strings.Contains(got.Stderr, "The backup holds") {
		t.Errorf("got exit code %d, %.40q and %q", got.Exit, got.Stdout, got.Stderr)
	}
	admin.With("-tt").Fails(1, "backup", "a terminal would damage it")
	admin.OK("audit --since 1h", "backup")
}
