package clusterops

import (
	"net"

	"golang.org/x/crypto/ssh"

	"dodo/provision/authz"
	"dodo/provision/tunnel"
	"dodo/store/util/errs"
)

// Attach makes a connection the tunnel of the cluster whose agent the caller is, and reports whether there is one.
func (s *Service) Attach(caller authz.Caller, conn ssh.Conn, line *tunnel.Line) bool {
	link := s.Clusters.LinkOfKey(caller.Key)
	if link == nil {
		caller.Action = "connect as a cluster's agent"
		s.Authz.RefusedUnauthenticated(caller, errs.Denied.Errorf("no cluster has an agent with this key"))
		return false
	}
	link.Attach(conn, line)
	return true
}

// ServeCallback gives serve a connection that the agent with a key has brought from its cluster.
func (s *Service) ServeCallback(key string, offered ssh.NewChannel, serve func(net.Conn)) {
	if link := s.Clusters.LinkOfKey(key); link != nil {
		link.ServeCallback(offered, serve)
	} else {
		_ = offered.Reject(ssh.Prohibited, tunnel.UnknownKey)
	}
}
