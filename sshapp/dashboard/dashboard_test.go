package dashboard_test

import (
	"bytes"
	"io"
	"strings"
	"sync"
	"testing"

	"dodo/sshapp/internal/sshtest"
	"dodo/store/util/expect"
)

// screen keeps all that the dashboard has drawn.
type screen struct {
	mu    sync.Mutex
	drawn bytes.Buffer
}

func (s *screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.drawn.Write(p)
}

func (s *screen) await(t *testing.T, word string) {
	t.Helper()
	expect.Eventually(t, word, func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return bytes.Contains(s.drawn.Bytes(), []byte(word))
	})
}

func TestAFormRunsItsCommand(t *testing.T) {
	admin := sshtest.Start(t).Admin
	ssh, shown := admin.With("-tt").Command(""), new(screen)
	ssh.Stdout = shown
	keyboard, err := ssh.StdinPipe()
	expect.Must(t, err)
	expect.Must(t, ssh.Start())
	press := func(keys string) {
		_, err := io.WriteString(keyboard, keys)
		expect.Must(t, err)
	}

	shown.await(t, "Welcome.")
	press("nhome\r")
	shown.await(t, "home.dodo.test")
	expect.Eventually(t, "the audit entry", func() bool {
		return strings.Contains(admin.OK("audit"), "env create home")
	})
	press("\x03")
	expect.Must(t, ssh.Wait())
}
