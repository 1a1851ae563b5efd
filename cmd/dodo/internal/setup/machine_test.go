package setup

import (
	"io"
	"net"
	"os"
	"testing"
	"time"

	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

// answerWith gives each connection the next banner, and all later ones the last.
func answerWith(t *testing.T, banners ...string) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	expect.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for i := 0; ; i++ {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			_, _ = io.WriteString(conn, banners[min(i, len(banners)-1)])
			_ = conn.Close()
		}
	}()
	return listener.Addr().String()
}

func TestWaitingGoesOnUntilDodoAnswers(t *testing.T) {
	expect.Must(t, waitForSSH(t.Context(), answerWith(t, "", "SSH-2.0-dodo\r\n"), time.Minute))
}

func TestAnotherSSHServerIsNotTakenForDodo(t *testing.T) {
	address := answerWith(t, "SSH-2.0-OpenSSH_9.2\r\n")
	err := waitForSSH(t.Context(), address, 2*probeInterval)
	expect.Refused(t, err,
		errs.Unavailable, "the service does not answer on "+address+"; `journalctl -u dodo` says why")
}

func TestFindingTheServiceUser(t *testing.T) {
	m := machine{root: t.TempDir()}
	if user, err := m.ensureServiceUser(); user != nil || err != nil {
		t.Fatalf("with no passwd file, got %v (%v)", user, err)
	}
	expect.Must(t, os.Mkdir(m.path("/etc"), 0o755))
	expect.Must(t, os.WriteFile(m.path("/etc/passwd"),
		[]byte("nododo:x:1:1::/:\ndodo:x:990:991::/var/lib/dodo:\n"), 0o644))
	if user, err := m.ensureServiceUser(); user == nil || *user != (account{990, 991}) {
		t.Errorf("got %v (%v)", user, err)
	}
}
