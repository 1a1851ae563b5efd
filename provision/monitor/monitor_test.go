package monitor_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"dodo/apps/builtin/certs"
	"dodo/provision"
	"dodo/provision/alerts"
	"dodo/provision/provisiontest"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

// inbox is a webhook that can be down.
type inbox struct {
	*httptest.Server
	isDown atomic.Bool
	mu     sync.Mutex
	got    []alerts.Message
}

func newInbox(t *testing.T) *inbox {
	in := new(inbox)
	in.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var m alerts.Message
		if in.isDown.Load() || json.NewDecoder(r.Body).Decode(&m) != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		in.mu.Lock()
		defer in.mu.Unlock()
		in.got = append(in.got, m)
	}))
	t.Cleanup(in.Close)
	return in
}

func (in *inbox) request() alerts.Add {
	return alerts.Add{Env: "home", Name: "hook", ReadURL: func() ([]byte, error) { return []byte(in.URL), nil }}
}

// await waits for exactly these messages, each as its status and its kind.
func (in *inbox) await(t *testing.T, want ...string) []alerts.Message {
	t.Helper()
	var all []alerts.Message
	expect.Eventually(t, fmt.Sprint("the messages ", want), func() bool {
		in.mu.Lock()
		defer in.mu.Unlock()
		all = slices.Clone(in.got)
		return len(all) >= len(want)
	})
	var got []string
	for _, m := range all {
		got = append(got, fmt.Sprint(m.Status, " ", m.Kind))
	}
	expect.Equal(t, "the messages", strings.Join(got, ", "), strings.Join(want, ", "))
	return all
}

func start(t *testing.T) (*provisiontest.Server, *inbox) {
	s := provisiontest.StartHome(t, func(c *provision.Config) { c.AlertDelay = 20 * time.Millisecond })
	in := newInbox(t)
	_, err := s.Alerts.Add(t.Context(), s.As("admin"), in.request())
	expect.Must(t, err)
	s.Commit("home", provisiontest.Files{"apps/hello.yaml": "source: hello"})
	return s, in
}

func TestNothingIsLostOrRepeatedAcrossRestarts(t *testing.T) {
	s, in := start(t)
	in.isDown.Store(true)
	s.MarkFailed("home", "hello")
	expect.Eventually(t, "the channel fails", func() bool {
		overview, err := s.Alerts.List(s.As("admin"), "home")
		return err == nil && overview.Channels[0].Queued == 1 && strings.Contains(overview.Channels[0].Problem, "503")
	})
	s.Restart(func() { in.isDown.Store(false) })
	got := in.await(t, "notice test", "firing deploy")
	expect.Contains(t, got[1].Command, "ssh dodo job status")
	s.Restart()
	s.EditApp("home", "hello", func(app *store.App) { app.Error = "" })
	in.await(t, "notice test", "firing deploy", "resolved deploy")
}

func TestACertificateNearItsEnd(t *testing.T) {
	s, in := start(t)
	domain := s.Env("home").Domain
	issue := func(at time.Time) {
		s.Update(func(tx *store.Tx) { expect.Must(t, certs.Reissue(tx, domain, at)) })
	}
	var life time.Duration
	s.View(func(tx *store.Tx) {
		pair, _ := certs.Current(tx, domain)
		leaf, err := pair.Leaf()
		expect.Must(t, err)
		life = time.Until(leaf.NotAfter)
	})
	issue(time.Now().Add(-life * 9 / 10))
	got := in.await(t, "notice test", "firing certificate")
	expect.Equal(t, "the next step", got[1].Command, "ssh dodo cert list home")
	issue(time.Now())
	in.await(t, "notice test", "firing certificate", "resolved certificate")
}

func TestAVolumeThatHoversAtTheLimitIsOneAlert(t *testing.T) {
	s, in := start(t)
	id := s.Env("home").ID
	measure := func(volumes ...store.VolumeUsage) {
		s.Update(func(tx *store.Tx) { store.Volumes.Put(tx, id, store.Measurement{Volumes: volumes}) })
	}
	holding := func(name string, used int64) store.VolumeUsage {
		return store.VolumeUsage{App: "hello", Name: name, Size: 1000, Used: used, Free: 1000 - used}
	}
	measure(holding("a", 910))
	in.await(t, "notice test", "firing disk")
	measure(holding("a", 890), holding("b", 999))
	in.await(t, "notice test", "firing disk", "firing disk")
	measure(holding("a", 800), holding("b", 999))
	got := in.await(t, "notice test", "firing disk", "firing disk", "resolved disk")
	expect.Equal(t, "what is over", got[3].Title, "The volume a in home is nearly full")
}

func TestATenantsChannelObeysTheRuleOnPrivateAddresses(t *testing.T) {
	s, in := provisiontest.StartHome(t), newInbox(t)
	_, err := s.Alerts.Add(t.Context(), s.NewUserIn("home", "ana", store.Admin), in.request())
	expect.Refused(t, err, errs.Denied, "so it is not added", "private address")
	in.await(t)
}
