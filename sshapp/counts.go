package sshapp

import (
	"sync/atomic"

	"dodo/sshapp/cli"
)

// Counts are what the server has done since its start.
type Counts struct {
	Open, Refused int64
	// Commands are by result: done, failed or mistyped.
	Commands map[string]int64
}

type counters struct {
	open, refused          atomic.Int64
	done, failed, mistyped atomic.Int64
}

func (c *counters) ended(code int) {
	switch code {
	case cli.ExitDone:
		c.done.Add(1)
	case cli.ExitUsage:
		c.mistyped.Add(1)
	default:
		c.failed.Add(1)
	}
}

// Counts returns them as they are now.
func (s *Server) Counts() Counts {
	c := &s.counters
	return Counts{
		Open:     c.open.Load(),
		Refused:  c.refused.Load(),
		Commands: map[string]int64{"done": c.done.Load(), "failed": c.failed.Load(), "mistyped": c.mistyped.Load()},
	}
}
