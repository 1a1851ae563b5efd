package relay

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"dodo/apps/builtin/web"
	"dodo/provision/background"
	"dodo/provision/tunnel"
	"dodo/store"
)

// sockets are dodo's own listeners for visitors. It has none until a cluster is relayed.
type sockets struct {
	mu sync.Mutex
	// open and problems are by address.
	open     map[string]net.Listener
	problems map[string]error
	closed   bool
}

// wantedSockets returns what serves each address at which dodo should listen.
func (s *Service) wantedSockets(tx *store.Tx) map[string]func(net.Listener) {
	all, wanted := store.Clusters.List(tx, ""), map[string]func(net.Listener){}
	if !slices.ContainsFunc(all, IsRelayed) {
		return nil
	}
	if !slices.ContainsFunc(all, s.isFront) {
		wanted[s.HTTPAddress] = s.servePlain
		wanted[s.HTTPSAddress] = func(l net.Listener) { tunnel.AcceptAll(l, s.serveDirect) }
	}
	host, _, _ := net.SplitHostPort(s.HTTPSAddress) // the flag was checked
	for key := range store.Ports.Scan(tx, "") {
		port, _ := strconv.ParseUint(key, 10, 16)
		if _, ok := s.clusterOfPort(tx, uint16(port)); ok {
			serve := func(conn net.Conn) { s.servePort(conn, uint16(port)) }
			wanted[net.JoinHostPort(host, fmt.Sprint(port))] = func(l net.Listener) { tunnel.AcceptAll(l, serve) }
		}
	}
	return wanted
}

func (s *Service) updateSockets() {
	s.sockets.mu.Lock()
	defer s.sockets.mu.Unlock()
	var wanted map[string]func(net.Listener)
	err := s.Store.View(func(tx *store.Tx) error {
		wanted = s.wantedSockets(tx)
		return nil
	})
	if err == nil && !s.sockets.closed {
		s.sockets.match(wanted)
	}
}

func (k *sockets) match(wanted map[string]func(net.Listener)) {
	open, problems := map[string]net.Listener{}, map[string]error{}
	for address, listener := range k.open {
		if wanted[address] == nil {
			_ = listener.Close()
		} else {
			open[address] = listener
		}
	}
	for address, serve := range wanted {
		if open[address] != nil {
			continue
		}
		listener, err := net.Listen("tcp", address)
		if err != nil {
			if problems[address] = err; k.problems[address] == nil {
				slog.Warn("cannot listen for visitors", "error", err)
			}
			continue
		}
		open[address] = listener
		go serve(listener)
	}
	k.open, k.problems = open, problems
}

func (k *sockets) listProblems() (list []error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, address := range slices.Sorted(maps.Keys(k.problems)) {
		list = append(list, k.problems[address])
	}
	return list
}

// relistenPeriod is how soon dodo gets a port that another program has given up.
const relistenPeriod = 5 * time.Second

// Listen keeps the sockets open until ctx ends.
func (s *Service) Listen(ctx context.Context) {
	for s.updateSockets(); background.Sleep(ctx, relistenPeriod); {
		if len(s.sockets.listProblems()) > 0 {
			s.updateSockets()
		}
	}
	s.sockets.mu.Lock()
	defer s.sockets.mu.Unlock()
	s.sockets.closed = true
	s.sockets.match(nil)
}

// servePlain answers on port 80 as a cluster's Traefik would, so no request crosses the tunnel in the clear.
func (s *Service) servePlain(l net.Listener) {
	server := http.Server{
		Handler: http.HandlerFunc(s.answerPlain), ReadTimeout: helloTimeout, WriteTimeout: helloTimeout,
		MaxHeaderBytes: 64 << 10, ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
	}
	_ = server.Serve(l) // it ends only with its listener
}

func (s *Service) answerPlain(w http.ResponseWriter, r *http.Request) {
	host := strings.TrimSuffix(strings.ToLower((&url.URL{Host: r.Host}).Hostname()), ".")
	isKnown := false
	err := s.Store.View(func(tx *store.Tx) error {
		_, isKnown = store.EnvOfHost(tx, host)
		return nil
	})
	if err != nil || !isKnown {
		http.NotFound(w, r)
		return
	}
	if !strings.HasPrefix(r.URL.Path, store.ChallengePath) {
		http.Redirect(w, r, "https://"+host+r.URL.RequestURI(), http.StatusPermanentRedirect)
		return
	}
	web.ServeChallenge(w, r, s.Certificates.AnswerChallenge)
}
