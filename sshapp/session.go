package sshapp

import (
	"cmp"

	"github.com/charmbracelet/ssh"
	gossh "golang.org/x/crypto/ssh"

	"dodo/provision/authz"
	"dodo/provision/people"
	"dodo/sshapp/cli"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/cmdline"
	"dodo/sshapp/dashboard"
	"dodo/sshapp/term"
	"dodo/store/util/guard"
)

// handle serves one SSH session, from its command to its exit code.
func (s *Server) handle(client ssh.Session) {
	defer guard.Catch(new(error))
	ch, _ := client.Context().(*channel)
	console := term.NewConsole(client, ch.raw)
	code := cli.Report(console, s.run(ch, client, console))
	s.counters.ended(code)
	_ = client.Exit(code) // fails only if the client has left
}

func (s *Server) run(ch *channel, client ssh.Session, console *term.Console) (err error) {
	defer guard.Catch(&err)
	// This is the key that was proved, which need not be the first one offered.
	key := client.PublicKey()
	about := command.Server{Version: s.config.Version, Host: s.config.Host, Port: s.config.Port, HostKey: s.hostKey}
	session := &cli.Session{
		Services: s.services,
		Server:   about,
		Caller:   authz.Caller{Key: gossh.FingerprintSHA256(key), From: host(client.RemoteAddr())},
		Admit:    func() (func(), error) { return s.admitCommand(ch) },
	}
	call, line := session.NewCall(ch.life, console), cmp.Or(client.Subsystem(), client.RawCommand())
	switch {
	case client.User() == people.JoinUser:
		return session.Join(call, key, line)
	case cmdline.IsBlank(line) && console.CanDraw():
		return dashboard.Run(session, call)
	}
	return session.Run(call, line)
}
