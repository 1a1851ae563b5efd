package clusterops

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"dodo/deploy/selector"
	"dodo/provision/authz"
	"dodo/provision/change"
	"dodo/provision/clusters"
	"dodo/provision/jobs"
	"dodo/provision/plan"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
)

// Settings are changes to a cluster. What is nil stays as it is.
type Settings struct {
	change.Options
	// Labels are KEY=VALUE, or KEY- to remove one.
	Labels    []string
	PublicIPs []netip.Addr
	// AdvertiseURL, if empty, is the server's own.
	AdvertiseURL *string
}

func (s Settings) applyTo(record store.Cluster) (store.Cluster, error) {
	labels := map[string]string{}
	maps.Copy(labels, record.Labels)
	for _, typed := range s.Labels {
		key, value, isSet := strings.Cut(typed, "=")
		if gone, ok := strings.CutSuffix(typed, "-"); ok && !isSet {
			delete(labels, gone)
			continue
		}
		if err := selector.CheckLabel(key, value); err != nil {
			return record, err
		}
		labels[key] = value
	}
	record.Labels = labels
	if s.PublicIPs != nil {
		record.PublicIPs = s.PublicIPs
	}
	if s.AdvertiseURL != nil {
		record.AdvertiseURL = *s.AdvertiseURL
	}
	if record.AdvertiseURL == "" {
		return record, nil
	}
	return record, clusters.CheckAdvertiseURL(record.AdvertiseURL)
}

// recordSettings writes only a cluster's settings, as a job may be writing the rest.
func (s *Service) recordSettings(tx *store.Tx, planned store.Cluster) {
	record, _ := store.Clusters.Get(tx, planned.Name)
	hasMoved := !slices.Equal(record.PublicIPs, planned.PublicIPs)
	record.Name, record.Labels = planned.Name, planned.Labels
	record.PublicIPs, record.AdvertiseURL = planned.PublicIPs, planned.AdvertiseURL
	store.Clusters.Put(tx, record.Name, record)
	tx.AfterCommit(s.Relay.Changed)
	if !hasMoved {
		return
	}
	var served []string
	for _, env := range target.EnvsOn(tx, record.Name) {
		served = append(served, env.Domains()...)
	}
	s.Domains.Publish(tx, served...)
}

func (s *Service) find(name string) (record store.Cluster, err error) {
	err = s.Store.View(func(tx *store.Tx) error {
		record, err = target.FindCluster(tx, name)
		return err
	})
	return record, err
}

// Set changes a cluster's settings, with the DNS records and infrastructure apps that follow from them.
func (s *Service) Set(ctx context.Context, actor *authz.Actor, name string, req Settings) (jobs.Job, error) {
	edit := func(draft *change.Draft) error {
		before, err := s.find(name)
		if err != nil {
			return err
		}
		record, err := req.applyTo(before)
		if err != nil {
			return err
		}
		draft.Message, draft.Intent = "Change cluster "+name, plan.ChangeCluster{Record: record}
		draft.Extra.Record = func(tx *store.Tx) error {
			s.recordSettings(tx, record)
			return nil
		}
		if req.AdvertiseURL != nil {
			draft.Extra.Arrange = leadingWith(task.Sequence("", checkCallbackTask(name)))
		}
		return nil
	}
	return s.Changes.Apply(ctx, actor, change.Command{Target: target.AllInfra, Options: req.Options, Edit: edit})
}
