package clusters

import (
	"dodo/deploy/kube"
	"dodo/provision/tunnel"
	"dodo/store"
)

// linkFor returns the link that a cluster's record asks for: none, the one that it has, or a new one for a new agent.
// That takes the place of the one before, once tx is committed.
func (r *Registry) linkFor(tx *store.Tx, record store.Cluster) (kube.Tunnel, error) {
	if record.Agent == nil {
		tx.AfterCommit(func() { r.replaceLink(record.Name, nil) })
		return nil, nil
	}
	if link := r.Link(record.Name); link != nil && link.Key == record.Agent.Key {
		return link, nil
	}
	link, err := tunnel.NewLink(record.Name, record.Agent.Key)
	if err != nil {
		return nil, err
	}
	tx.AfterCommit(func() { r.replaceLink(record.Name, link) })
	return link, nil
}

func (r *Registry) replaceLink(name string, link *tunnel.Link) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if old := r.links[name]; old != nil {
		old.Close()
		delete(r.links, name)
	}
	if link == nil {
		return
	}
	if r.links == nil {
		r.links = map[string]*tunnel.Link{}
	}
	r.links[name] = link
}

// Link returns the tunnel of a cluster, or nil if that has no agent.
func (r *Registry) Link(name string) *tunnel.Link {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.links[name]
}

// LinkOfKey returns the tunnel whose agent has a key, or nil.
func (r *Registry) LinkOfKey(fingerprint string) *tunnel.Link {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, link := range r.links {
		if link.Key == fingerprint {
			return link
		}
	}
	return nil
}
