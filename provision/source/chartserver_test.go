package source_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"
	"testing"
	"time"

	"dodo/provision/appedit"
	"dodo/provision/appops"
	pt "dodo/provision/provisiontest"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/expect"
)

// chartServer is a chart repository on loopback, with the chart web at 1.0.0 and 2.0.0.
type chartServer struct {
	*httptest.Server
	t *testing.T

	mu        sync.Mutex
	downloads int
	password  string
	// A download closes arrived, if there is one, and waits for proceed.
	arrived, proceed chan struct{}
}

func archiveOf(version string) []byte { return pt.Chart("web", version).Pack() }

func start(t *testing.T) (*pt.Server, *chartServer) {
	t.Helper()
	t.Parallel()
	charts := &chartServer{t: t}
	charts.Server = httptest.NewServer(charts)
	t.Cleanup(charts.Close)
	return pt.StartHome(t), charts
}

func (c *chartServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	version, isChart := strings.CutSuffix(path.Base(r.URL.Path), ".tgz")
	c.mu.Lock()
	password, arrived, proceed := c.password, c.arrived, c.proceed
	if isChart {
		c.downloads++
		c.arrived = nil
	}
	c.mu.Unlock()

	if _, given, _ := r.BasicAuth(); given != password {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	if !isChart {
		_, _ = fmt.Fprint(w, "entries:\n  web:\n",
			"  - {version: 1.0.0, urls: [1.0.0.tgz]}\n  - {version: 2.0.0, urls: [2.0.0.tgz]}\n")
		return
	}
	if arrived != nil {
		close(arrived)
		<-proceed
	}
	_, _ = w.Write(archiveOf(version))
}

func (c *chartServer) requirePassword(password string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.password = password
}

// whileDownloading runs a command, stalls its download until meanwhile has returned, and returns the command's error.
func (c *chartServer) whileDownloading(command func() error, meanwhile func()) error {
	c.t.Helper()
	arrived, proceed, ended := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	c.mu.Lock()
	c.arrived, c.proceed = arrived, proceed
	c.mu.Unlock()
	release := sync.OnceFunc(func() { close(proceed) })
	defer release()
	go func() { ended <- command() }()
	select {
	case <-arrived:
	case err := <-ended:
		c.t.Fatalf("the command has downloaded nothing: %v", err)
	}
	stuck := time.AfterFunc(expect.Patience/2, release)
	meanwhile()
	if !stuck.Stop() {
		c.t.Error("the other change has waited for the download")
	}
	release()
	return <-ended
}

// expectDownloads checks how many there have been since it was last called.
func (c *chartServer) expectDownloads(want int) {
	c.t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	expect.Equal(c.t, "the downloads", c.downloads, want)
	c.downloads = 0
}

// file is that of an app that runs a version of the chart.
func (c *chartServer) file(version string) string {
	return fmt.Sprintf("source: web\nrepo: %s\nversion: %s\n", c.URL, version)
}

func (c *chartServer) install(version string) appops.Install {
	return appops.Install{
		Request:  appops.Request{Target: target.EnvNamed("home"), App: "web"},
		Settings: appedit.Settings{Source: "web", Repo: c.URL, Version: version},
	}
}

// expectKept checks whether dodo has a copy of a version of the chart, and whether home may use it.
func expectKept(t *testing.T, s *pt.Server, version string, want bool) {
	t.Helper()
	digest, home := store.Digest(archiveOf(version)), s.Env("home")
	_, err := s.Store.Chart(digest)
	expect.Equal(t, "the chart is kept", err == nil, want)
	s.View(func(tx *store.Tx) { expect.Equal(t, "it is granted", store.IsChartGranted(tx, home.ID, digest), want) })
}
