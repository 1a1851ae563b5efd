package provision

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"dodo/deploy/selector"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/repo"
)

// ClusterSettings are changes to a cluster. What is nil stays as it is.
type ClusterSettings struct {
	Options
	// Labels are KEY=VALUE, or KEY- to remove one.
	Labels    []string
	PublicIPs []netip.Addr
	// AdvertiseURL, if empty, is the server's own.
	AdvertiseURL *string
}

func (s ClusterSettings) apply(record *store.Cluster) error {
	labels := map[string]string{}
	maps.Copy(labels, record.Labels)
	for _, typed := range s.Labels {
		key, value, isSet := strings.Cut(typed, "=")
		if gone, ok := strings.CutSuffix(typed, "-"); ok && !isSet {
			delete(labels, gone)
		} else if err := selector.CheckLabel(key, value); err != nil {
			return err
		} else {
			labels[key] = value
		}
	}
	if record.Labels = labels; s.PublicIPs != nil {
		record.PublicIPs = s.PublicIPs
	}
	if s.AdvertiseURL == nil {
		return nil
	}
	if record.AdvertiseURL = *s.AdvertiseURL; record.AdvertiseURL == "" {
		return nil
	}
	return CheckAdvertiseURL(record.AdvertiseURL)
}

// storeSettings writes only the settings, as a job may be writing the rest.
func (s *Service) storeSettings(tx *store.Tx, now store.Cluster, more func(*store.Cluster)) error {
	record, _ := store.Clusters.Get(tx, now.Name)
	moved := !slices.Equal(record.PublicIPs, now.PublicIPs)
	record.Name, record.Labels, record.PublicIPs, record.AdvertiseURL = now.Name, now.Labels, now.PublicIPs, now.AdvertiseURL
	more(&record)
	if store.Clusters.Put(tx, now.Name, record); !moved {
		return nil
	}
	var domains []string
	for _, env := range envsOn(tx, now.Name) {
		domains = append(domains, env.Domains()...)
	}
	return s.publishDomains(tx, domains...)
}

// SetCluster changes a cluster's settings, with the DNS records and infrastructure apps that follow from them.
func (a *Actor) SetCluster(ctx context.Context, name string, req ClusterSettings) (Job, error) {
	return a.changeCluster(ctx, name, req.Options, func(ws *workspace, _ *repo.Tree, record *store.Cluster) (string, error) {
		if req.AdvertiseURL != nil {
			ws.first = task.Sequence("", checkDoorStep.Step(checkDoorTitle, siteRef{Cluster: name}))
		}
		ws.also = func(tx *store.Tx) error { return a.storeSettings(tx, *record, func(*store.Cluster) {}) }
		return "Change cluster " + name, req.apply(record)
	})
}

func (a *Actor) changeCluster(ctx context.Context, name string, opts Options, fn func(*workspace, *repo.Tree, *store.Cluster) (string, error)) (Job, error) {
	return a.Infra().edit(ctx, InfraName, opts, func(ws *workspace, tree *repo.Tree) (string, error) {
		ws.cluster = new(store.Cluster)
		if err := a.store.View(func(tx *store.Tx) (err error) {
			*ws.cluster, err = findCluster(tx, name)
			return err
		}); err != nil {
			return "", err
		}
		return fn(ws, tree, ws.cluster)
	})
}
