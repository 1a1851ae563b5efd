package notify

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

var message = Message{
	ID: "ID1", Time: time.Now(), Subject: "Café <!channel> is down", Body: "Next: ssh dodo", Urgent: true,
}

func send(t *testing.T, typed string, kind Kind) error {
	t.Helper()
	address, err := Parse([]byte(typed), kind)
	expect.Must(t, err)
	return address.Send(t.Context(), new(net.Dialer).DialContext, message)
}

func get(t *testing.T, url string) string {
	t.Helper()
	resp, err := http.Get(url)
	expect.Must(t, err)
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(resp.Body)
	expect.Must(t, err)
	return string(body)
}

func TestNtfy(t *testing.T) {
	ports, err := expect.FreePorts(1)
	expect.Must(t, err)
	address := fmt.Sprint("127.0.0.1:", ports[0])
	expect.Serve(t, ports, expect.Program(t, "conda/bin/ntfy"), "serve", "--listen-http", address)
	expect.Must(t, send(t, "http://"+address+"/topic", Ntfy))
	expect.Contains(t, get(t, "http://"+address+"/topic/json?poll=1"), `"title":"Café \u003c!channel\u003e is down"`,
		`"message":"Next: ssh dodo"`, `"priority":4`, `"sequence_id":"ID1"`)
}

func startMailpit(t *testing.T, flags ...string) (smtp, api string) {
	ports, err := expect.FreePorts(2)
	expect.Must(t, err)
	smtp, api = fmt.Sprint("127.0.0.1:", ports[0]), fmt.Sprint("127.0.0.1:", ports[1])
	flags = append(flags, "--smtp", smtp, "--listen", api, "--disable-version-check", "--smtp-disable-rdns")
	expect.Serve(t, ports, expect.Program(t, "conda/bin/mailpit"), flags...)
	return smtp, "http://" + api + "/api/v1/messages"
}

func TestEmail(t *testing.T) {
	const addresses = "?from=dodo@example.org&to=ana+alerts@example.org,ben@example.org"
	dir := t.TempDir()
	cert, key, users := filepath.Join(dir, "cert"), filepath.Join(dir, "key"), filepath.Join(dir, "users")
	expect.Must(t, exec.Command(expect.Program(t, "openssl"), "req", "-x509", "-newkey", "ed25519", "-nodes",
		"-subj", "/CN=mail", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", cert).Run())
	expect.Must(t, os.WriteFile(users, []byte("ana:p@ss\n"), 0o600))
	t.Setenv("SSL_CERT_FILE", cert)

	plain, api := startMailpit(t)
	expect.Must(t, send(t, "smtp://"+plain+addresses, ""))
	expect.Contains(t, get(t, api), `"Subject":"[dodo] Café \u003c!channel\u003e is down"`, "ana+alerts@example.org",
		"ben@example.org", `"MessageID":"ID1@dodo.invalid"`, "Next: ssh dodo")
	expect.Refused(t, send(t, "smtp://ana:p%40ss@"+plain+addresses, ""), errs.Unavailable, "STARTTLS")

	for scheme, flag := range map[string]string{"smtp": "--smtp-require-starttls", "smtps": "--smtp-require-tls"} {
		secure, api := startMailpit(t, flag, "--smtp-tls-cert", cert, "--smtp-tls-key", key, "--smtp-auth-file", users)
		expect.Refused(t, send(t, scheme+"://ana:wrong@"+secure+addresses, ""), errs.Unavailable, "535")
		expect.Must(t, send(t, scheme+"://ana:p%40ss@"+secure+addresses, ""))
		expect.Contains(t, get(t, api), `"total":1,`)
	}
}

func TestWebhooks(t *testing.T) {
	var got string
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if got = r.Method + " " + string(body); r.URL.Path == "/hunter2" {
			http.Redirect(w, r, "/", http.StatusFound)
		}
	}))
	expect.Must(t, send(t, hook.URL+"/slack", ""))
	expect.Equal(t, "for Slack", got, `POST {"text":"Café \u0026lt;!channel\u0026gt; is down\nNext: ssh dodo"}`)
	expect.Must(t, send(t, "\ufeff"+hook.URL+"\r\n", Heartbeat))
	expect.Equal(t, "a heartbeat", got, "GET ")
	redirected := send(t, hook.URL+"/hunter2", "")
	expect.Refused(t, redirected, errs.Unavailable, "answers 302 Found")
	hook.Close()
	down := send(t, hook.URL+"/hunter2", "")
	expect.Refused(t, down, errs.Unavailable, "connection refused")
	if strings.Contains(fmt.Sprint(redirected, down), "hunter2") {
		t.Errorf("the URL is in %v or %v", redirected, down)
	}
}

func TestParse(t *testing.T) {
	for typed, want := range map[string]Kind{
		"https://ntfy.sh/a": Ntfy, "ntfy://push.example/a": Ntfy, "https://hooks.slack.com/services/a": Slack,
		"https://discord.com/api/webhooks/1/a/slack": Slack, "https://example.org/a": Webhook,
	} {
		address, err := Parse([]byte(typed), "")
		expect.Must(t, err)
		expect.Equal(t, typed, address.Kind, want)
	}
	for typed, reason := range map[string]string{
		"": "has no URL", "ntfy.sh/hunter2": "has no URL", "https://a/hunter2\nhttps://b": "has no URL",
		"smtp://ana:hunter2#@host": "written as %40", "https://ntfy.sh/": "has no topic",
		"ftp://a/hunter2": "starts with https://", "smtp://ana:hunter2@host?from=a@b": "needs a sender",
	} {
		_, err := Parse([]byte(typed), "")
		if expect.Refused(t, err, errs.Invalid, reason); strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%v repeats the URL", err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("smtps://a:b@c:465?from=a@b&to=c@d")
	f.Fuzz(func(t *testing.T, typed string) {
		first, err := Parse([]byte(typed), "")
		if err != nil {
			return
		}
		// That is the form in which it is stored.
		if _, err := Parse([]byte(first.URL.String()), first.Kind); err != nil {
			t.Errorf("%q is stored as %q: %v", typed, first.URL, err)
		}
	})
}
