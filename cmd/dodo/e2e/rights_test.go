package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

// The callers of the script rights.txtar, from the least rights to the most.
// Each is the name of a key.
var callers = []string{"deploy", "outsider", "reader", "watcher", "writer", "owner", "dodo"}

// right says who is the least that may run a command. Its arguments are chosen so that it leaves the
// fixture as it is. For those who may, it succeeds or, if failure is set, fails with those words.
type right struct{ least, args, failure string }

var rights = map[string]right{
	"help":    {"outsider", "", ""},
	"version": {"outsider", "", ""},
	"whoami":  {"outsider", "", ""},
	"backup":  {"dodo", "--recipient none", "a recipient is a public key"},
	"doctor":  {"dodo", "", ""},
	"audit":   {"owner", "--env team", ""},

	"git-upload-pack":  {"reader", "team", "git ended with an error"},
	"git-receive-pack": {"writer", "team", "git ended with an error"},
	"rsync":            {"writer", "--server -a . team/hello/none", "there is no volume team/hello/none"},
	"scp":              {"writer", "-t team/hello/none", "there is no volume team/hello/none"},

	"env create":   {"dodo", "team --owner admin", "the name team is taken"},
	"env list":     {"outsider", "", ""},
	"env status":   {"reader", "team", ""},
	"env top":      {"reader", "team", ""},
	"env set":      {"owner", "team --repair on", ""},
	"env history":  {"reader", "team", ""},
	"env diff":     {"reader", "team", ""},
	"env sync":     {"writer", "team", ""},
	"env rollback": {"writer", "team HEAD", ""},
	"env resolve":  {"owner", "team", ""},
	"env move":     {"owner", "team --confirm team", "is on no cluster yet"},
	"env delete":   {"owner", "team", "--confirm team"},

	"app catalog":  {"outsider", "", ""},
	"app install":  {"writer", "team hello", "already has an app named hello"},
	"app list":     {"reader", "team", ""},
	"app status":   {"reader", "team hello", ""},
	"app update":   {"writer", "team hello", ""},
	"app remove":   {"writer", "team none", `has no app "none"`},
	"app run":      {"writer", "team hello --image i", "already has an app named hello"},
	"app logs":     {"watcher", "team hello", "hello is not running"},
	"app exec":     {"writer", "team hello -- id", "hello is not running"},
	"app rollback": {"writer", "team hello", "has run no earlier version"},
	"app restart":  {"writer", "team hello", "hello is not running"},
	"app stop":     {"writer", "team none", `has no app "none"`},
	"app start":    {"writer", "team hello", ""},
	"app discard":  {"writer", "team hello", "has no failed change"},
	"app backup":   {"writer", "team hello", "hello is not running"},
	"app restore":  {"writer", "team hello", "the backup is damaged or cut off"},

	"app create":     {"writer", "team hello", "already has an app named hello"},
	"app rebuild":    {"writer", "team hello", "hello comes from a chart"},
	"app dockerfile": {"reader", "team hello", "hello comes from a chart"},
	"app releases":   {"reader", "team hello", ""},
	"app scale":      {"writer", "team hello web=2", "hello comes from a chart"},
	"app rotate":     {"writer", "team hello", "hello has no such link"},

	"cron add":    {"writer", "team hello c @daily -- id", "hello comes from a chart"},
	"cron list":   {"reader", "team", ""},
	"cron run":    {"writer", "team hello c", "hello is not running"},
	"cron logs":   {"watcher", "team hello c", `has no cron job "c"`},
	"cron remove": {"writer", "team hello c", `has no cron job "c"`},

	"volume list":   {"reader", "team", ""},
	"volume create": {"writer", "team hello", "already has an app named hello"},
	"volume grow":   {"writer", "team hello 2Gi", `has no shared volume "hello"`},
	"volume remove": {"writer", "team hello", `has no shared volume "hello"`},

	"chart values": {"writer", "team hello", ""},
	"chart readme": {"writer", "team hello", "it has no README"},
	"chart render": {"writer", "team --name hello", ""},

	"backup target add":    {"owner", "x none --env team", "that is no location"},
	"backup target list":   {"writer", "--env team", ""},
	"backup target set":    {"owner", "x --env team", "there is no backup target yet"},
	"backup target remove": {"owner", "x --env team", "there is no backup target yet"},
	"backup run":           {"writer", "team", "there is no backup target yet"},
	"backup list":          {"reader", "team", "there is no backup target yet"},
	"backup files":         {"writer", "team hello", "there is no backup target yet"},
	"backup get":           {"writer", "team hello /dump", "there is no backup target yet"},
	"backup verify":        {"owner", "team", "there is no backup target yet"},
	"backup prune":         {"owner", "team", "there is no backup target yet"},
	"backup key":           {"owner", "team", "there is no backup target yet"},

	"alert add":    {"owner", "team x", "standard input has no URL"},
	"alert list":   {"writer", "team", ""},
	"alert test":   {"owner", "team x", `there is no channel "x"`},
	"alert remove": {"owner", "team x", `there is no channel "x"`},

	"job list":   {"reader", "team", ""},
	"job status": {"reader", "2", ""},
	"job logs":   {"reader", "2", ""},
	"job cancel": {"writer", "2", "has already ended"},
	"job retry":  {"writer", "2", "job 2 is done"},

	"secret set":    {"writer", "team s", "standard input is empty"},
	"secret get":    {"writer", "team s", ""},
	"secret list":   {"reader", "team", ""},
	"secret remove": {"writer", "team none", `has no secret "none"`},

	"dns ds":       {"reader", "team", ""},
	"dns list":     {"reader", "team", ""},
	"dns export":   {"reader", "team", ""},
	"dns check":    {"reader", "team", ""},
	"dns add":      {"writer", "team a A 192.0.2.1", ""},
	"dns remove":   {"writer", "team none", "has no such record"},
	"dns import":   {"writer", "team", "it has no records"},
	"dns provider": {"owner", "team none", ""},
	"dns rollover": {"owner", "team", ""},

	"host list":   {"reader", "team", ""},
	"host add":    {"writer", "team none", "is not a whole host name"},
	"host remove": {"writer", "team none.example", "has not added the name"},

	"cert ca":    {"reader", "team", ""},
	"cert list":  {"reader", "team", ""},
	"cert renew": {"owner", "team", ""},

	"login": {"reader", "team", ""},

	"member invite":   {"owner", "team ana", ""},
	"member list":     {"reader", "team", ""},
	"member reset":    {"owner", "team none", `has no member "none"`},
	"member links":    {"owner", "team", ""},
	"member withdraw": {"owner", "team none", "has no open link"},
	"member remove":   {"owner", "team none", `has no member "none"`},

	"group create": {"owner", "team admins", "has a group admins already"},
	"group add":    {"owner", "team admins none", `has no member "none"`},
	"group list":   {"reader", "team", ""},
	"group remove": {"owner", "team none", `has no group "none"`},

	"vpn add":    {"reader", "team $CALLER-phone", ""},
	"vpn list":   {"reader", "team", ""},
	"vpn remove": {"reader", "team none", `has no device "none"`},

	"access grant":      {"owner", "team reader read", ""},
	"access revoke":     {"owner", "team none", `"none" has no access`},
	"access list":       {"reader", "team", ""},
	"access deploy-key": {"owner", "team", ""},

	"invite create": {"owner", "--env team", ""},
	"invite list":   {"outsider", "", ""},
	"invite revoke": {"owner", "$INVITE", ""},

	"key add":    {"dodo", "--user admin", "there is no public key"},
	"key list":   {"dodo", "--user admin", ""},
	"key remove": {"dodo", "$ADMIN_KEY", "an admin's last key"},

	"cluster add":      {"dodo", "edge", "standard input is empty"},
	"cluster check":    {"dodo", "", "standard input is empty"},
	"cluster list":     {"dodo", "", ""},
	"cluster status":   {"dodo", "none", `there is no cluster "none"`},
	"cluster set":      {"dodo", "none --label a=b", `there is no cluster "none"`},
	"cluster invite":   {"dodo", "attic", ""},
	"cluster invites":  {"dodo", "", ""},
	"cluster uninvite": {"dodo", "none", "there is no such open invitation"},
	"cluster remove":   {"dodo", "none", `there is no cluster "none"`},

	"infra catalog":  {"dodo", "", ""},
	"infra install":  {"dodo", "none traefik", `there is no cluster "none"`},
	"infra list":     {"dodo", "", ""},
	"infra status":   {"dodo", "none traefik", `there is no cluster "none"`},
	"infra logs":     {"dodo", "none traefik", `there is no cluster "none"`},
	"infra update":   {"dodo", "none traefik", `there is no cluster "none"`},
	"infra remove":   {"dodo", "none traefik", `there is no cluster "none"`},
	"infra history":  {"dodo", "", ""},
	"infra diff":     {"dodo", "none", `there is no cluster "none"`},
	"infra sync":     {"dodo", "none", `there is no cluster "none"`},
	"infra rollback": {"dodo", "HEAD", ""},

	"user create": {"dodo", "owner", "the user name owner is taken"},
	"user list":   {"dodo", "", ""},
	"user set":    {"dodo", "owner --envs 1", ""},
	"user delete": {"dodo", "none", `there is no user "none"`},
}

// outcome returns the exit code that a caller must get, and words that must come with it.
func (r right) outcome(command, caller string) (code int, words string) {
	allowed := slices.Index(callers, caller) >= slices.Index(callers, r.least)
	if caller == "deploy" {
		allowed = command == "git-upload-pack"
	}
	switch {
	case allowed && r.failure == "":
		return 0, ""
	case allowed:
		return 1, r.failure
	case caller == "deploy":
		return 1, "this is a deploy key"
	case command == "invite revoke":
		return 1, "there is no such invitation"
	case command == "key remove":
		return 1, "there is no key"
	case r.least == "dodo":
		return 1, "only a server admin"
	case caller == "outsider" && strings.Contains(r.args, "team"):
		return 1, `there is no environment "team"`
	case caller == "outsider":
		return 1, `there is no job "2"`
	case caller == "reader":
		return 1, "access to team, and you have read"
	case caller == "watcher":
		return 1, "access to team, and you have logs"
	}
	return 1, "this needs admin access to team, and you have write"
}

type helpPage struct {
	Name, Usage string
	Commands    []helpPage
}

// leaves yields each command below a page that is no mere noun, by its whole name.
func (p helpPage) leaves() iter.Seq2[string, helpPage] {
	return func(yield func(string, helpPage) bool) {
		for _, sub := range p.Commands {
			if !strings.HasSuffix(sub.Usage, " COMMAND") && !yield(sub.Name, sub) {
				return
			}
			for name, leaf := range sub.leaves() {
				if !yield(sub.Name+" "+name, leaf) {
					return
				}
			}
		}
	}
}

// walkRights runs every command that the server has as every caller.
func walkRights(ts *testscript.TestScript, _ bool, _ []string) {
	var tree helpPage
	help, _ := sshOutput(ts, "dodo", "help --json")
	ts.Check(json.Unmarshal([]byte(help), &tree))
	for _, hidden := range []string{"git-upload-pack", "git-receive-pack", "rsync", "scp"} {
		tree.Commands = append(tree.Commands, helpPage{Name: hidden})
	}
	var problems []error
	for command := range tree.leaves() {
		row, ok := rights[command]
		if !ok {
			ts.Fatalf("the command %q has no row in the table of rights", command)
		}
		for _, caller := range callers {
			if command == "invite revoke" && caller == "dodo" {
				continue // the owner has revoked it
			}
			problems = append(problems, row.try(ts, command, caller)...)
		}
		problems = append(problems, row.tryForOtherApp(ts, command))
	}
	ts.Check(errors.Join(problems...))
}

// try runs a command as one caller, and returns all that is wrong with the answer.
func (r right) try(ts *testscript.TestScript, command, caller string) (problems []error) {
	line := command + " " + r.argsFor(ts, caller)
	out, code := sshOutput(ts, caller, line)
	if want, words := r.outcome(command, caller); code != want || !strings.Contains(out, words) {
		problems = append(problems, fmt.Errorf("%s, as %s: want exit %d and %q; got exit %d: %s",
			line, caller, want, words, code, out))
	}
	// What one may not see reads exactly like what does not exist.
	if caller == "outsider" && r.least != caller && strings.Contains(line, "team") {
		other, _ := sshOutput(ts, caller, strings.ReplaceAll(line, "team", "void"))
		if strings.ReplaceAll(other, "void", "team") != out {
			problems = append(problems, fmt.Errorf("%s tells an outsider %q, but for no environment %q",
				line, out, other))
		}
	}
	return problems
}

// tryForOtherApp runs a command as someone who may write to one app, which the command is not about.
func (r right) tryForOtherApp(ts *testscript.TestScript, command string) error {
	if r.least == "outsider" {
		return nil
	}
	out, code := sshOutput(ts, "ci", command+" "+r.argsFor(ts, "ci"))
	refusal := regexp.MustCompile(`is for shop alone|only a server admin|there is no (job|key|such invitation)`)
	if code != 1 || !refusal.MatchString(out) {
		return fmt.Errorf("%s, with access to another app: got exit %d: %s", command, code, out)
	}
	return nil
}

func (r right) argsFor(ts *testscript.TestScript, caller string) string {
	return strings.NewReplacer(
		"$INVITE", ts.Getenv("INVITE"), "$ADMIN_KEY", ts.Getenv("ADMIN_KEY"), "$CALLER", caller,
	).Replace(r.args)
}

func sshOutput(ts *testscript.TestScript, caller, line string) (string, int) {
	cmd := scriptCommand(ts, "ssh", "-n", "-o", "ControlMaster=auto", "-o", "ControlPersist=5", "-S", "mux-%n",
		caller, line)
	out, err := cmd.CombinedOutput()
	return string(out), exitCode(ts, err)
}
