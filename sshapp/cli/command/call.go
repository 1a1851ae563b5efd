// Package command owns what every command is made of: the Call that it runs in, nouns and verbs, flags,
// help, the wording of mistakes, and following a job. It holds no command but help.
package command

import (
	"context"
	"fmt"

	gossh "golang.org/x/crypto/ssh"

	"dodo/provision"
	"dodo/provision/authz"
	"dodo/provision/jobs"
	"dodo/provision/target"
	"dodo/sshapp/term"
)

// Server is what commands say about the server.
type Server struct {
	Version string
	// Host and Port are where clients reach it.
	Host    string
	Port    int
	HostKey gossh.PublicKey
}

// SSHConfig is the lines of ~/.ssh/config that make `ssh dodo` reach the server.
func (s Server) SSHConfig() string {
	return fmt.Sprintf("Host dodo\n  HostName %s\n  Port %d\n", s.Host, s.Port)
}

// Call is one run of one command. Commands are built before their caller signs in,
// so they read Ctx and Actor only once they run.
type Call struct {
	*term.Console
	// Ctx ends with the command, its channel, the server, or the actor's rights.
	Ctx    context.Context
	Cancel context.CancelCauseFunc

	Services *provision.Services
	Actor    *authz.Actor
	Server   Server

	// OnJob, if it is set, is told of the command's job, whose progress is then not shown.
	OnJob func(jobs.Job)
}

// WatchForInterrupt lets Ctrl-C end the command, with term.ErrInterrupted. It takes over standard input.
func (c *Call) WatchForInterrupt() {
	c.OnInterrupt(func() { c.Cancel(term.ErrInterrupted) })
}

// Naming turns a command's argument into the target that it means.
type Naming func(arg string) target.Name

// Repository is the Naming of a command that takes infra in the place of an environment.
func (c *Call) Repository(arg string) target.Name { return c.Actor.Repository(arg) }
