package cli_test

import (
	"testing"

	"dodo/sshapp/internal/sshtest"
	"dodo/store"
)

func TestOnlyARefusalIsAudited(t *testing.T) {
	server := sshtest.Start(t)
	ana := server.NewUser("ana")
	ana.OK("version", "dodo 1.2.3")
	ana.Fails(2, "user set ben", "there is nothing to change")
	ana.Fails(1, "app install home hello --set password=hunter2", `there is no environment "home"`)

	var entries []store.AuditEntry
	server.Admin.JSON("audit --user ana", &entries)
	if len(entries) != 1 || entries[0].Action != "app install home hello --set=password" {
		t.Errorf("the audit log has %+v", entries)
	}
}

func TestAPrivateKeyIsNeverQuoted(t *testing.T) {
	line := "key add -----BEGIN OPENSSH PRIVATE KEY----- b3BlbnNzaC1rZXktdjEAAAAA it's"
	sshtest.Start(t).Admin.Fails(1, line, "that is a private key")
}

func TestATerminalIsKeptFromBinaryInput(t *testing.T) {
	admin := sshtest.Start(t).Admin.With("-tt")
	admin.Fails(1, "app restore home gitea", "can damage a backup")
	admin.Fails(1, "git-receive-pack home", "can damage a push")
}
