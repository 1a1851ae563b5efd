package provision

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"dodo/deploy"
	"dodo/deploy/ingress"
	"dodo/deploy/kube"
	"dodo/deploy/selector"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/text"
)

const defaultCluster = "default"

// cluster is a registered cluster and the connection to it.
type cluster struct {
	*deploy.Cluster
	name   string
	patrol *patrol
	// ready is closed once the bootstrap is done.
	ready    chan struct{}
	setReady func()
	// life ends when dodo stops looking after it.
	life context.Context
	stop context.CancelFunc
	// opening is held while its door changes. doorKnown means that its record fits today's flags.
	opening   sync.Mutex
	doorKnown atomic.Bool
}

func (c *cluster) isReady() bool {
	select {
	case <-c.ready:
		return true
	default:
		return false
	}
}

func (c *cluster) isUsable() bool { return c.isReady() && c.Kube.Unreachable() == nil }

func kubeconfigName(cluster string) string { return store.Key("cluster", cluster, "kubeconfig") }

// cluster returns nil if there is no such cluster.
func (s *Service) cluster(name string) *cluster {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.clusters[name]
}

func (s *Service) allClusters() []*cluster {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.clusters))
}

// Register makes the cluster in a kubeconfig the one named default, for a server
// that is not running yet. The same file as the last time changes nothing.
func Register(st *store.Store, kubeconfig []byte) error {
	return st.Update(func(tx *store.Tx) error {
		if record, _ := store.Clusters.Get(tx, defaultCluster); record.Given != store.Digest(kubeconfig) {
			// Other credentials may mean another cluster, so it is bootstrapped again.
			record.Name, record.Bootstrap, record.Given, record.Borrowed, record.Leaving = defaultCluster, 0, store.Digest(kubeconfig), true, false
			store.Clusters.Put(tx, defaultCluster, record)
			tx.Seal(kubeconfigName(defaultCluster), kubeconfig)
		}
		return nil
	})
}

// connectClusters registers the cluster in the configuration, if there is one,
// and connects to all. It waits for none.
func (s *Service) connectClusters() error {
	if s.config.KubeconfigName != "" {
		given, err := kube.ReadKubeconfig(s.config.KubeconfigName, s.config.Kubeconfig)
		if err != nil {
			return fmt.Errorf("--kubeconfig %w", err)
		}
		if err := Register(s.store, given); err != nil {
			return err
		}
	}
	return s.store.Update(func(tx *store.Tx) (err error) {
		for _, name := range store.Clusters.Keys(tx, "") {
			err = errors.Join(err, s.reconnect(tx, name))
		}
		return err
	})
}

// reconnect makes dodo use a cluster as tx has it, once that is committed.
func (s *Service) reconnect(tx *store.Tx, name string) error {
	record, _ := store.Clusters.Get(tx, name)
	kubeconfig, _ := tx.Unseal(kubeconfigName(name))
	if c := s.cluster(name); c != nil && (record.Bootstrap >= bootstrapVersion || !c.isReady() && !record.Restored) {
		tx.AfterCommit(func() { s.complain(c.Kube.UseKubeconfig(kubeconfig)) })
		return nil
	}
	conn, err := deploy.Connect(name, kubeconfig, s.renderer)
	if err != nil {
		return err
	}
	if _, ok := tx.Unseal(doorKeyName(name)); !ok {
		tx.Seal(doorKeyName(name), []byte(name+":"+rand.Text()))
	}
	conn.Ingress.UseController(ingress.Controller{Class: record.IngressClass, Namespace: record.IngressNamespace, Foreign: record.IngressForeign})
	c := &cluster{Cluster: conn, name: name, ready: make(chan struct{})}
	if c.setReady = sync.OnceFunc(func() { close(c.ready) }); record.Bootstrap >= bootstrapVersion {
		c.setReady()
	}
	url := s.advertiseURL(record)
	c.doorKnown.Store(record.Callback.URL == url || !record.Callback.Addr.IsValid() && isLoopbackURL(url))
	c.life, c.stop = context.WithCancel(s.life)
	c.patrol = newPatrol(s, c)
	tx.AfterCommit(func() {
		s.complain(s.useDoor(c, record.Callback))
		s.replaceCluster(name, c)
	})
	return nil
}

// replaceCluster wakes whatever waits for the old connection, to look again.
func (s *Service) replaceCluster(name string, c *cluster) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if old := s.clusters[name]; old != nil {
		old.stop()
		old.Kube.Close()
		old.setReady()
	}
	if delete(s.clusters, name); c != nil {
		s.clusters[name] = c
		s.background.Go(c.patrol.run)
	}
}

func (s *Service) publicIPs(record store.Cluster) []netip.Addr {
	if len(record.PublicIPs) > 0 {
		return record.PublicIPs
	}
	return s.config.PublicIPs
}

func envsOn(tx *store.Tx, cluster string) []store.Env {
	return slices.DeleteFunc(store.Envs.List(tx, ""), func(env store.Env) bool { return env.Cluster != cluster })
}

// chooseCluster returns, of those that a name or selector means, the healthy one
// with the fewest environments. With nothing asked, none is a valid answer.
func (s *Service) chooseCluster(tx *store.Tx, asked string) (string, error) {
	if _, err := selector.Matches(asked, nil); err != nil && selector.IsSelector(asked) {
		return "", err
	}
	candidates, all := matching(tx, cmp.Or(asked, selector.All)), store.Clusters.Keys(tx, "")
	switch {
	case len(candidates) == 1:
		return candidates[0].Name, nil
	case len(candidates) > 1:
	case asked == "":
		return "", nil
	case len(all) == 0:
		return "", fmt.Errorf("there is no cluster %q, nor any other; leave out --cluster", text.Shorten(asked, 60))
	default:
		return "", fmt.Errorf("there is no cluster %q; use one of: %s", text.Shorten(asked, 60), strings.Join(all, ", "))
	}
	load := map[string]int{}
	for _, env := range store.Envs.Scan(tx, "") {
		load[env.Cluster]++
	}
	for _, record := range candidates {
		if c := s.cluster(record.Name); c == nil || !c.isUsable() {
			load[record.Name] += math.MaxInt32
		}
	}
	return slices.MinFunc(candidates, func(a, b store.Cluster) int { return load[a.Name] - load[b.Name] }).Name, nil
}

// Ready returns why dodo is not ready to run apps yet, or nil.
func (s *Service) Ready() error {
	if c := s.cluster(defaultCluster); c != nil && s.config.KubeconfigName != "" && (!c.isReady() || !c.doorKnown.Load()) {
		return errors.New(s.notReady(c))
	}
	return nil
}

func (s *Service) notReady(c *cluster) string {
	if err := c.Kube.Unreachable(); err != nil {
		return err.Error()
	}
	record, _, _ := store.Clusters.Read(s.store, c.name) // only the wording depends on it
	return fmt.Sprintf("cluster %s is not set up yet; a server admin can see why with: ssh dodo job status %s", c.name, record.Job)
}

// onCluster runs a step's work on a site's cluster. With no cluster there is
// nothing to do, and one that cannot be used now makes the step wait.
func (s *Service) onCluster(ctx context.Context, run *task.Run, at site, work func(context.Context, *cluster) error) error {
	c := s.cluster(at.cluster)
	switch {
	case c == nil:
		run.Note("pending, as there is no cluster yet")
		return nil
	case !at.early && !c.isReady():
		// A step that began before the first request failed would name the wrong cause.
		if err := c.Kube.Do(ctx, c.Kube.Ping); err != nil {
			return outcome(err)
		}
		return task.Wait(s.notReady(c), c.ready)
	}
	err := c.Kube.Do(ctx, func(ctx context.Context) error { return work(ctx, c) })
	if err != nil && s.cluster(at.cluster) != c {
		return task.Retry(err)
	}
	return outcome(err)
}

// outcome turns the cluster's faults into waiting and trying again.
func outcome(err error) error {
	if down, ok := errors.AsType[*kube.UnreachableError](err); ok {
		return task.Wait(down.Error()+"; this goes on when it is back", down.Back)
	}
	if errors.As(err, new(kube.TransientError)) {
		return task.Retry(err)
	}
	return err
}
