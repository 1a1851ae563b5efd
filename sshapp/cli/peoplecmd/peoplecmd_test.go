package peoplecmd_test

import (
	"regexp"
	"strings"
	"testing"

	"dodo/sshapp/internal/sshtest"
)

func TestAnInvitationLetsSomeoneJoin(t *testing.T) {
	server := sshtest.Start(t)
	admin, ana := server.Admin, server.NewClient("ana")
	admin.OK("env create home")
	admin.Fails(2, "invite create --role write", "--role needs --env")
	admin.Fails(2, "invite create --env home --role boss", `there is no role "boss"`)
	invitation := admin.OK("invite create --env home --role write", "write access to the environment home", "SHA256:")
	token := regexp.MustCompile(`join@127\.0\.0\.1 (\S+) USERNAME`).FindStringSubmatch(invitation)
	if token == nil {
		t.Fatalf("there is no token in %s", invitation)
	}
	ana.With("-l", "join").OK(token[1]+" ana", "Welcome, ana.", "HostName 127.0.0.1", "ssh dodo env status home")
	ana.OK("whoami --json", `"user":"ana"`)
	admin.OK("access list home --json", `"user":"ana","role":"write"`)
	admin.OK("access revoke home ana", "ana has no access to home any more.")
	ana.Fails(1, "env status home", `there is no environment "home"`)
}

func TestKeys(t *testing.T) {
	server := sshtest.Start(t)
	admin, second := server.Admin, server.NewClient("second")
	admin.Fails(2, "key add id.pub", "dodo cannot read files on your machine")
	admin.OK("key add " + second.PublicKey)
	second.OK("whoami", "admin")
	admin.OK("env create home")
	admin.OK("access deploy-key home", "BEGIN OPENSSH PRIVATE KEY", "ssh://git@"+server.Addr()+"/home", "ssh-ed25519")
}

func TestMembersAndGroups(t *testing.T) {
	admin := sshtest.Start(t).Admin
	admin.OK("env create home")
	if link := admin.OK("member invite home ben"); len(strings.Fields(link)) != 1 {
		t.Errorf("the output is more than the link: %q", link)
	}
	admin.OK("group create home family", "ssh dodo group add home family MEMBER")
	admin.OK("group add home family ben", "family  ben")
	admin.OK("group remove home family ben", "family  -")
	admin.OK("group remove home family", "Group family is removed.")
	admin.OK("member remove home ben", "Member ben is removed.")
}
