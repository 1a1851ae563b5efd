package appcmd_test

import (
	"testing"

	"dodo/sshapp/internal/sshtest"
)

func TestMistakesThatNeedNoLookAtTheApp(t *testing.T) {
	admin := sshtest.Start(t).Admin
	for line, reason := range map[string]string{
		"app install home hello --values v.yaml":              "on standard input: --values - < v.yaml",
		"app install home hello --publish 80":                 "is not a port to publish",
		"app run home web":                                    "give ENV, NAME and --image",
		"app run home web --image a --expand-env":             "--expand-env is for a .env file",
		"app run home web --image a --health up":              `--health cannot be "up": give an HTTP path`,
		"app run home web --image a --values - --env-file -":  "cannot carry a .env file and something else",
		"app update home web --set message=hello world":       "too many arguments. ssh joins",
		"secret set home pin 1234":                            "shell's history: ssh dodo secret set",
		"infra install default longhorn --values values.yaml": "dodo cannot read files on your machine",
	} {
		admin.Fails(2, line, reason)
	}
	admin.Input("no archive").Fails(1, "app install home - --values -", "send the chart and then the values")
}

func TestASecretComesBackAsItWasSet(t *testing.T) {
	const value = "one\r\n\xff\x1b"
	admin := sshtest.Start(t).Admin
	admin.OK("env create home")
	admin.Input(value).OK("secret set home pin", "Secret pin is set.")
	for _, client := range []*sshtest.Client{admin, admin.With("-tt")} {
		if got := client.OK("secret get home pin"); got != value {
			t.Errorf("got %q", got)
		}
	}
	admin.With("-tt").Input(value).Fails(1, "secret set home pin", "can damage a secret")
	admin.OK("secret remove home pin", "Secret pin is removed.")
}

func TestInfraIsForServerAdmins(t *testing.T) {
	server := sshtest.Start(t)
	server.Admin.OK("infra history", "REVISION")
	server.Admin.OK("infra catalog longhorn", "ssh dodo infra install CLUSTER longhorn")
	ana := server.NewUser("ana")
	ana.Fails(1, "infra history", "only a server admin")
	ana.Fails(1, "infra status default traefik", "only a server admin")
}
