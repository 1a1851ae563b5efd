// Package clusters holds the connection to each registered cluster. It runs a step's work there, or has the step wait
// for the cluster, and keeps up the callback endpoint by which a cluster reaches dodo. Package clusterops adds and
// removes clusters.
package clusters

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"math"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"dodo/deploy"
	"dodo/deploy/render"
	"dodo/deploy/selector"
	"dodo/provision/background"
	"dodo/provision/target"
	"dodo/provision/tunnel"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// Default is the name of the cluster that --kubeconfig gives.
const Default = "default"

// BootstrapVersion rises when a cluster needs more than earlier versions gave it.
const BootstrapVersion = 8

// Registry has a connection to each cluster in the store.
type Registry struct {
	Store      *store.Store
	Renderer   *render.Pool
	Background *background.Group
	// ServerID tells this dodo's objects in a cluster from another's.
	ServerID string
	// AdvertiseURL is where an ingress reaches dodo, unless its cluster has one of its own.
	AdvertiseURL string
	// PublicIP is the address that a cluster is told if no better one is known.
	PublicIP netip.Addr
	// ImagePort is where nodes find the images that dodo keeps, on their own loopback.
	ImagePort int

	mu        sync.Mutex
	connected map[string]*Cluster
	links     map[string]*tunnel.Link
	// loops run for each connection.
	loops []func(context.Context, *Cluster)
}

// KubeconfigName is that of a cluster's credentials among the store's secrets.
func KubeconfigName(cluster string) string { return store.Key("cluster", cluster, "kubeconfig") }

// RegisterDefault makes the cluster in a kubeconfig the one named default, for a server that is not running yet.
// The same file as the last time changes nothing.
func RegisterDefault(st *store.Store, kubeconfig []byte) error {
	return st.Update(func(tx *store.Tx) error {
		record, _ := store.Clusters.Get(tx, Default)
		if record.Given == store.Digest(kubeconfig) {
			return nil
		}
		record.Name, record.Given = Default, store.Digest(kubeconfig)
		// Other credentials may mean another cluster, so it is bootstrapped again.
		record.Bootstrap, record.Borrowed, record.Leaving, record.Agent = 0, true, false, nil
		store.Clusters.Put(tx, Default, record)
		tx.Seal(KubeconfigName(Default), kubeconfig)
		return nil
	})
}

// ConnectAll connects to the clusters in the store. It waits for none.
func (r *Registry) ConnectAll() error {
	// Connecting needs the certificate inside a transaction, where it cannot be made.
	if _, err := r.callbackCertificate(); err != nil {
		return err
	}
	r.RunOnEach(r.retryCallback)
	r.RunOnEach(r.keepStandby)
	return r.Store.Update(func(tx *store.Tx) error {
		var failures []error
		for _, name := range store.Clusters.Keys(tx, "") {
			failures = append(failures, r.Reconnect(tx, name))
		}
		return errors.Join(failures...)
	})
}

// Reconnect makes dodo use a cluster as tx has it, once that is committed.
func (r *Registry) Reconnect(tx *store.Tx, name string) error {
	record, _ := store.Clusters.Get(tx, name)
	kubeconfig, _ := tx.Unseal(KubeconfigName(name))
	link, err := r.linkFor(tx, record)
	if err != nil {
		return err
	}
	if c := r.Get(name); c != nil && (record.Bootstrap >= BootstrapVersion || !c.IsReady() && !record.Restored) {
		tx.AfterCommit(func() { background.LogError(c.life, c.Kube.UseKubeconfig(kubeconfig, link)) })
		return nil
	}
	conn, err := deploy.Connect(name, kubeconfig, link, r.Renderer)
	if err != nil {
		return err
	}
	if _, ok := tx.Unseal(callbackKeyName(name)); !ok {
		tx.Seal(callbackKeyName(name), []byte(name+":"+rand.Text()))
	}
	tx.AfterCommit(func() {
		c := newCluster(r.Background.Context(), conn, record)
		address := r.AdvertiseURLOf(record)
		c.callbackKnown.Store(record.Callback.URL == address || !record.Callback.Addr.IsValid() && isLoopback(address))
		background.LogError(c.life, r.useCallback(c, record, record.Callback))
		r.replace(name, c)
	})
	return nil
}

// Disconnect ends the connection to a cluster, once tx is committed.
func (r *Registry) Disconnect(tx *store.Tx, name string) {
	tx.AfterCommit(func() {
		r.replace(name, nil)
		r.replaceLink(name, nil)
	})
}

// replace wakes whatever waits for the old connection, to look again.
func (r *Registry) replace(name string, c *Cluster) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if old := r.connected[name]; old != nil {
		old.stop()
		old.Kube.Close()
		old.SetReady()
		delete(r.connected, name)
	}
	if c == nil {
		return
	}
	if r.connected == nil {
		r.connected = map[string]*Cluster{}
	}
	r.connected[name] = c
	for _, loop := range r.loops {
		r.Background.Go(func() { loop(c.life, c) })
	}
}

// RunOnEach runs a loop for each connection, now and later. Its context ends with the connection.
func (r *Registry) RunOnEach(loop func(context.Context, *Cluster)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.loops = append(r.loops, loop)
	for _, c := range r.connected {
		r.Background.Go(func() { loop(c.life, c) })
	}
}

// Get returns nil if there is no such cluster.
func (r *Registry) Get(name string) *Cluster {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.connected[name]
}

// All returns the clusters, in no order.
func (r *Registry) All() []*Cluster {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.connected))
}

// Close ends all connections.
func (r *Registry) Close() {
	for _, c := range r.All() {
		c.Kube.Close()
		r.replaceLink(c.Name, nil)
	}
}

// Choose returns, of the clusters that a name or selector means, the healthy one with the fewest environments. With
// nothing asked, none is a valid answer.
func (r *Registry) Choose(tx *store.Tx, asked string) (string, error) {
	if _, err := selector.Matches(asked, nil); err != nil && selector.IsSelector(asked) {
		return "", err
	}
	candidates := target.MatchingClusters(tx, cmp.Or(asked, selector.All))
	switch {
	case len(candidates) == 0 && asked == "":
		return "", nil
	case len(candidates) == 0:
		return "", noSuchCluster(text.Shorten(asked, 60), store.Clusters.Keys(tx, ""))
	case len(candidates) == 1:
		return candidates[0].Name, nil
	}
	load := map[string]int{}
	for _, record := range candidates {
		load[record.Name] = len(store.EnvNamesOn(tx, record.Name))
		if c := r.Get(record.Name); c == nil || !c.IsUsable() {
			load[record.Name] += math.MaxInt32
		}
	}
	return slices.MinFunc(candidates, func(a, b store.Cluster) int { return load[a.Name] - load[b.Name] }).Name, nil
}

func noSuchCluster(asked string, all []string) error {
	if len(all) == 0 {
		return errs.NotFound.Errorf("there is no cluster %q, nor any other", asked).Hint("leave out --cluster")
	}
	return errs.NotFound.Errorf("there is no cluster %q", asked).Hint("use one of: %s", strings.Join(all, ", "))
}
