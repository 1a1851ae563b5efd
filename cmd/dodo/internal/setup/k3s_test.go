package setup

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

// installFrom installs what a server on loopback answers, and returns all that was printed.
func installFrom(t *testing.T, answer http.HandlerFunc) (string, error) {
	server := httptest.NewTLSServer(answer)
	defer server.Close()
	var screen strings.Builder
	err := installK3s(t.Context(), server.Client(), server.URL+"/install.sh", NewConsole(nil, &screen))
	return screen.String(), err
}

func serving(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }
}

func TestTheInstallerGetsThePinnedVersionAndNothingThatSteersIt(t *testing.T) {
	for _, name := range []string{"K3S_URL", "INSTALL_K3S_EXEC", "INSTALL_K3S_VERSION", "ARCH", "no_proxy"} {
		t.Setenv(name, "set")
	}
	screen, err := installFrom(t, serving("#!/bin/sh\n"+
		`echo "$*|$INSTALL_K3S_VERSION|$K3S_URL$INSTALL_K3S_EXEC$ARCH|$no_proxy"; echo warned >&2`))
	expect.Must(t, err)
	expect.Contains(t, screen, "\nserver|"+K3sVersion+"||set\nwarned\n")
	expect.Contains(t, K3sInstaller, "/k3s-io/k3s/v1.34.9%2Bk3s1/install.sh")
}

func TestAFailedInstallerIsReported(t *testing.T) {
	screen, err := installFrom(t, serving("#!/bin/sh\necho '[ERROR] no room' >&2; exit 3"))
	expect.Refused(t, err, errs.Unavailable, "k3s's installer failed (exit status 3)", "journalctl -u k3s")
	expect.Contains(t, screen, "[ERROR] no room")
}

func TestABadDownloadIsNeverRun(t *testing.T) {
	const script = "#!/bin/sh\necho it ran\n"
	plain := httptest.NewServer(serving(script))
	defer plain.Close()
	for reason, answer := range map[string]http.HandlerFunc{
		"answers 404 Not Found":     http.NotFound,
		"is not a script":           serving("<html>\necho it ran\n"),
		"a script of at most 1 MiB": serving(script + strings.Repeat("#", maxInstaller)),
		"an address without TLS":    http.RedirectHandler(plain.URL, http.StatusFound).ServeHTTP,
		"unexpected EOF": func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Length", "1000")
			serving(script)(w, r)
		},
	} {
		screen, err := installFrom(t, answer)
		expect.Refused(t, err, errs.Unavailable, "cannot download k3s's installer, and nothing was changed", reason)
		if strings.Contains(screen, "it ran") {
			t.Errorf("%s: it ran", reason)
		}
	}
}

func TestWaitingForK3sEndsAndSaysForWhat(t *testing.T) {
	var screen strings.Builder
	_, err := awaitK3s(t.Context(), filepath.Join(t.TempDir(), "k3s.yaml"), time.Millisecond, NewConsole(nil, &screen))
	expect.Refused(t, err, errs.Unavailable, "its API server did not come within 1ms", "no such file")
	expect.Equal(t, "the screen", screen.String(), "Waiting for k3s's API server.\n")
}

func TestK3sGoesOnlyOntoABareMachine(t *testing.T) {
	setUp := &settings{[]string{"DODO_BASE_DOMAIN=example.org"}}
	for _, c := range []struct {
		file     string
		settings *settings
		code     errs.Code
		reason   string
	}{
		{"/etc/hostname", setUp, "", ""},
		{"/var/lib/dodo/dodo.db", &settings{}, "", ""}, // restored from a backup
		{"/var/lib/dodo/dodo.db", setUp, errs.Conflict, "dodo is set up already"},
		{"/etc/systemd/system/k3s.service", &settings{}, errs.Unavailable, "systemctl start k3s"},
		{"/etc/systemd/system/k3s-agent.service", &settings{}, errs.Conflict, "belongs to a cluster"},
		{"/etc/kubernetes/kubelet.conf", &settings{}, errs.Conflict, "--kubeconfig"},
	} {
		m := machine{root: t.TempDir()}
		writeFile(t, m.path(c.file), "x")
		expect.Refused(t, m.checkBare(c.settings), c.code, c.reason)
	}
}

func TestK3sNeedsADownloaderAndItsPorts(t *testing.T) {
	web, err := net.Listen("tcp", "127.0.0.1:0")
	expect.Must(t, err)
	defer func() { _ = web.Close() }()
	ports := []uint16{netip.MustParseAddrPort(web.Addr().String()).Port()}
	bin := t.TempDir()
	t.Setenv("PATH", bin)
	expect.Refused(t, checkFitForK3s(nil), errs.NotFound, "needs curl or wget")
	expect.Must(t, os.WriteFile(filepath.Join(bin, "wget"), nil, 0o755))
	expect.Must(t, checkFitForK3s(nil))
	expect.Refused(t, checkFitForK3s(ports), errs.Conflict, "which k3s would take over")
}
