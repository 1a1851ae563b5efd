package e2e

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/miekg/dns"
	"github.com/rogpeppe/go-internal/testscript"

	dododns "dodo/apps/builtin/dns"
	"dodo/apps/builtin/dns/provider/providertest"
	"dodo/store"
)

// internet NET starts the DNS host, the resolver and the CA of deploy/localcluster/internet. It sets $IP to an address
// for dodo, and `serve -internet` then uses them all.
func startInternet(ts *testscript.TestScript, _ bool, args []string) {
	number, err := strconv.Atoi(args[0])
	ts.Check(err)
	cmd := scriptCommand(ts, "internet", "run", args[0])
	for _, name := range []string{"PEBBLE_ON", "PEBBLE_AT", "PEBBLE_DNS"} {
		cmd.Env = append(cmd.Env, name+"="+ts.Getenv(name))
	}
	running, err := startProcess(cmd, ts.MkAbs("internet.log"))
	ts.Check(err)
	ts.Defer(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // it may have ended
		<-running.exited
	})
	ts.Check(ts.Exec("internet", "ready"))

	network := "127.0." + args[0]
	ts.Setenv("NET", network)
	ts.Setenv("IP", network+".2")
	ts.Setenv("ACME_TLS", ts.MkAbs("internet/pebble.pem"))
	ts.Setenv("ACME", fmt.Sprintf("https://%s:%d/dir", cmp.Or(ts.Getenv("PEBBLE_AT"), network+".5"), 14000+number))
}

func internetFlags(ts *testscript.TestScript) []string {
	return []string{
		"--base-domain", "host.test", "--dns-resolver", ts.Getenv("NET") + ".3", "--acme-directory", ts.Getenv("ACME"),
	}
}

// dns-api PROVIDER ZONE starts that provider's web API, for a zone that the internet's DNS host serves if it runs.
// It writes the credentials to PROVIDER.key, and some with too few rights to PROVIDER.weak.
func startDNSAPI(ts *testscript.TestScript, _ bool, args []string) {
	name := args[0]
	template := scriptCommand(ts, "internet")
	api, isServed := &providertest.API{Zone: args[1]}, ts.Getenv("NET") != ""
	api.Changed = func(rr dns.RR, added bool) {
		if !isServed {
			return
		}
		verb := map[bool]string{true: "add", false: "delete"}[added]
		fields := strings.SplitN(rr.String(), "\t", 4)
		cmd := exec.Command("env", "internet", verb, fields[0]+" "+fields[3])
		cmd.Dir, cmd.Env = template.Dir, template.Env
		_ = cmd.Run() // the script then waits for the record in vain
	}
	server := httptest.NewServer(api.Handler(name))
	ts.Defer(server.Close)
	api.Throttle(1, "")
	for file, secret := range map[string]string{".key": providertest.Secret, ".weak": providertest.ReadOnly} {
		credentials := providertest.Credentials(name, secret, server.URL)
		ts.Check(os.WriteFile(ts.MkAbs(name+file), []byte(credentials), 0o600))
	}
}

// proxy ADDRESS starts a reverse proxy to $IP on port 80 of a loopback address. While the file proxy.closed exists, it
// refuses every request, as Cloudflare does one that it takes for a robot's.
func startProxy(ts *testscript.TestScript, _ bool, args []string) {
	closed := ts.MkAbs("proxy.closed")
	origin := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: ts.Getenv("IP")})
	listener, err := net.Listen("tcp", args[0]+":80")
	ts.Check(err)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cf-Ray", "1-TEST")
		if exists(closed) {
			http.Error(w, "Just a moment...", http.StatusForbidden)
			return
		}
		origin.ServeHTTP(w, r)
	})}
	go func() { _ = server.Serve(listener) }()
	ts.Defer(func() { _ = server.Close() })
	keepFromIngress(ts, false, args)
}

// close-port-80 ADDRESS keeps that port of a loopback address from the ingress, which has it on all. With !, it is open
// again.
func keepFromIngress(ts *testscript.TestScript, not bool, args []string) {
	rule := func(verb string) error {
		words := "-w -t nat " + verb + " OUTPUT -d " + args[0] + " -p tcp --dport 80 -j ACCEPT"
		return exec.Command("iptables", strings.Fields(words)...).Run()
	}
	if not {
		ts.Check(rule("-D"))
		return
	}
	ts.Check(rule("-I"))
	ts.Defer(func() { _ = rule("-D") }) // the script may have opened it
}

// end-wait DOMAIN ends the wait of a key's rollover in a stopped dodo's store, as if the caches had had their time.
func endRolloverWait(ts *testscript.TestScript, _ bool, args []string) {
	st, err := store.Open(ts.MkAbs("data"), "")
	ts.Check(err)
	defer func() { ts.Check(st.Close()) }()
	zones, err := dododns.Open(st, dododns.Secondaries{})
	ts.Check(err)
	ts.Check(st.Update(func(tx *store.Tx) error {
		for _, domain := range args {
			if state, _ := zones.Rollover(tx, domain); time.Until(state.Until) < 50*time.Minute {
				return fmt.Errorf("the rollover of %s does not wait for the caches: %+v", domain, state)
			}
			zones.EditRollover(tx, domain, func(state *dododns.Rollover) { state.Until = time.Now() })
		}
		return nil
	}))
}
