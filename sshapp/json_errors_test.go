package sshapp_test

import (
	"bufio"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	gossh "golang.org/x/crypto/ssh"

	"dodo/provision"
	"dodo/provision/jobs"
	"dodo/sshapp/cmdline"
	"dodo/sshapp/internal/sshtest"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

// jsonError returns the error of a command, whose standard error must be one line of JSON.
func jsonError(t *testing.T, got sshtest.Result, exit int) (report errs.Report) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(got.Stderr))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&report)
	if err != nil || got.Exit != exit || strings.Count(got.Stderr, "\n") != 1 {
		t.Fatalf("want exit code %d and one line of JSON, got %+v (%v)", exit, got, err)
	}
	return report
}

// textOf is the line that stands for report without --json.
func textOf(report errs.Report) string {
	return strings.TrimSuffix("error: "+report.Error+"; "+report.Hint, "; ") + "\n"
}

// mistake is a command that is typed wrong, and the start of its error and of its hint.
type mistake struct{ line, cause, hint string }

func TestAMistakeUnderJSONIsJSON(t *testing.T) {
	admin := sshtest.Start(t).Admin
	for _, m := range []mistake{
		{"env list --json --colour", "unknown flag: --colour", "see the flags with: ssh dodo help env list"},
		{"env list --colour --json", "unknown flag: --colour", "see the flags with: ssh dodo help env list"},
		{"--json env lst", `unknown command "lst"`, "see the commands with: ssh dodo help env"},
		{"help nothing --json=true", `unknown command "nothing"`, "see the commands with: ssh dodo help"},
		{"env status --json", "NAME is missing", "usage: ssh dodo env status NAME [flags]\nFor example"},
		{"whoami now --json", "too many arguments", "usage: ssh dodo whoami"},
		{"env create --timeout soon --json", `--timeout cannot be "soon"`, "see the flags"},
		{"env create --json --email", "flag needs an argument", "see the flags"},
		{"app run home web --json -- sh", "give ENV, NAME and --image", "usage: "},
		{"app install home hello --set m=it's --json", "a ' quote is never closed", cmdline.QuotingHelp},
		{`app install home hello --json --set m={"a":1}`, `a " quote in the middle`, cmdline.QuotingHelp},
		{"whoami --json \xff", "the command is not UTF-8 text", "set your terminal"},
		{"whoami --json " + strings.Repeat("a", cmdline.MaxLength), "the command is longer", "send long values"},
	} {
		got := admin.Run(m.line)
		report := jsonError(t, got, 2)
		if report.Code != errs.Usage || got.Stdout != "" || strings.Contains(report.Error, m.hint) ||
			!strings.HasPrefix(report.Error, m.cause) || !strings.HasPrefix(report.Hint, m.hint) {
			t.Errorf("%.60s: got %+v", m.line, got)
		}
	}
}

func TestAWordThatIsNotTheFlagLeavesTheErrorText(t *testing.T) {
	admin := sshtest.Start(t).Admin
	for line, reason := range map[string]string{
		"whoami -- --json":                              "too many arguments",
		"env create a b --email --json":                 "too many arguments",
		"env create a b --email=--json":                 "too many arguments",
		"whoami now --json=false":                       "too many arguments",
		"app exec home web -- echo it's --json":         "a ' quote is never closed. ssh joins",
		"app install home x --set 'a --json b' --set '": "a ' quote is never closed. ssh joins",
	} {
		admin.Fails(2, line, reason)
	}
	admin.With("-l", "join").Fails(2, "token ana -- --json", "usage: ssh join@dodo")
}

func TestARefusalUnderJSONSaysWhatItsTextSays(t *testing.T) {
	server := sshtest.Start(t)
	join := server.NewClient("guest").With("-l", "join")
	same := func(client *sshtest.Client, line string, exit int) {
		t.Helper()
		report := jsonError(t, client.Run(line+" --json"), exit)
		if got := client.Run(line); got.Stderr != textOf(report) || got.Exit != exit || report.Code == "" {
			t.Errorf("%s: the text is %+v, and the JSON %+v", line, got, report)
		}
	}
	same(server.Admin, "env status nowhere", 1)
	same(server.Admin, "cluster add edge", 1)
	same(server.NewUser("ana"), "user list", 1)
	same(join, "wrong-token guest", 1)
	same(join, "only-a-token", 2)

	if report := jsonError(t, join.Run("--json it's"), 2); report.Code != errs.Usage {
		t.Errorf("join's bad quote gave %+v", report)
	}
	if report := jsonError(t, server.Admin.With("-tt").Run("backup --json"), 1); report.Code != errs.Invalid {
		t.Errorf("a terminal gave %+v", report)
	}
}

func TestEachKindOfRefusalHasItsCodeAndItsHint(t *testing.T) {
	server := sshtest.Start(t)
	ana := server.NewUser("ana")
	ana.OK("env create home")
	// Scripts match on the codes, so they are spelled out.
	for _, c := range []struct {
		client                  *sshtest.Client
		line, code, cause, hint string
	}{
		{
			ana, "env status hone", "not_found",
			`there is no environment "hone" (did you mean "home"?)`, "list yours with: ssh dodo env list",
		},
		{server.Admin, "user create ana", "already_exists", "the user name ana is taken", "choose another"},
		{
			ana, "access revoke home ana", "conflict", "ana owns home and stays its admin",
			"a server admin can change that with: ssh dodo env set home --owner USER",
		},
		{ana, "user list", "permission_denied", "only a server admin may do that", "ask one"},
		{ana, "env create --domain home", "invalid", `"home" is not a domain`, "write it like home.example.org"},
		{
			ana, "env create shop", "limit_exceeded", "you may own 1 environment, and you own 1",
			"a server admin can allow more with: ssh dodo user set ana --envs 2",
		},
	} {
		got := c.client.Run(c.line + " --json")
		want := errs.Report{Error: c.cause, Hint: c.hint, Code: errs.Code(c.code)}
		if jsonError(t, got, 1) != want || got.Stdout != "" {
			t.Errorf("%s: got %+v, want %+v", c.line, got, want)
		}
	}
}

// Only a shared connection outlives its key.
func TestAnUnknownKeyUnderJSON(t *testing.T) {
	server := sshtest.Start(t)
	ana := server.NewUser("ana").With("-S", "shared")
	master := ana.With("-M", "-N").Command("")
	expect.Must(t, master.Start())
	t.Cleanup(func() { _ = master.Wait() })
	expect.Eventually(t, "the shared connection", func() bool { return ana.With("-O", "check").Run("").Exit == 0 })
	server.Admin.OK("user delete ana")

	want := errs.Report{Error: "this key is not registered", Hint: "ask an admin to add it", Code: errs.Denied}
	if got := jsonError(t, ana.Run("whoami --json"), 1); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestTooManyCommandsUnderJSON(t *testing.T) {
	server := sshtest.Start(t)
	server.Admin.OK("env create home")
	// One connection holds the others open, which is far cheaper than 64 processes.
	holder, err := gossh.Dial("tcp", server.Addr(), &gossh.ClientConfig{
		Auth:            []gossh.AuthMethod{gossh.PublicKeys(server.Admin.Signer)},
		HostKeyCallback: gossh.InsecureIgnoreHostKey(),
	})
	expect.Must(t, err)
	defer func() { _ = holder.Close() }()
	for range 64 {
		session, err := holder.NewSession()
		expect.Must(t, err)
		out, err := session.StdoutPipe()
		expect.Must(t, err)
		expect.Must(t, session.Start("env status home --follow"))
		_, err = bufio.NewReader(out).ReadString('\n')
		expect.Must(t, err)
	}

	report := jsonError(t, server.Admin.Run("whoami --json"), 1)
	if report.Code != errs.Limit || !strings.HasSuffix(report.Error, "64 commands and git transfers open at once") ||
		!strings.HasPrefix(report.Hint, "end some") {
		t.Errorf("got %+v", report)
	}
	server.Admin.OK("key list", "admin")
	server.Admin.Fails(1, "job cancel 999", "999")
}

func TestAJobThatIsNotDoneUnderJSON(t *testing.T) {
	// A CA that never answers keeps the order of a certificate going.
	ca := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	t.Cleanup(ca.Close)
	admin := sshtest.Start(t, func(config *provision.Config) { config.ACME = ca.URL }).Admin
	admin.OK("env create home")
	var jobs []jobs.Job
	expect.Eventually(t, "the order", func() bool {
		admin.JSON("job list home", &jobs)
		return strings.Contains(jobs[0].Title, "trusted certificate")
	})
	id := jobs[0].ID
	admin.OK("job cancel " + id)

	check := func(line, state string, want errs.Report) {
		t.Helper()
		got := admin.Run(line + " --json")
		report := jsonError(t, got, 1)
		if report.Code != want.Code || report.Hint != want.Hint || !strings.HasPrefix(report.Error, want.Error) ||
			!strings.Contains(got.Stdout, `"state":"`+state+`"`) {
			t.Errorf("%s: got %+v", line, got)
		}
		admin.Fails(1, "job status "+id+" --follow", report.Error+"\n"+report.Hint+"\n")
	}
	check("job status "+id+" --follow", "canceled", errs.Report{
		Error: "job " + id + " was canceled by admin",
		Hint:  "See how far it got with: ssh dodo job status " + id,
		Code:  errs.Canceled,
	})
	check("job retry "+id+" --timeout 50ms", "failed", errs.Report{
		Error: "job " + id + " failed: ",
		Hint:  "Once the cause is fixed, go on with: ssh dodo job retry " + id,
		Code:  errs.JobFailed,
	})
}
