package store

import "time"

// Move is an environment's copy in a second cluster: the one that it is going to, or has come from. Only the one in
// Env.Cluster ever has routes to its apps. Each flag is set before what it tells of, so a crash leaves none unknown.
type Move struct {
	Cluster string `json:"cluster"`
	// Job is the latest that moves the environment, and Prepared the try of it for which the copy is ready.
	Job      string `json:"job"`
	Prepared string `json:"prepared,omitempty"`
	// Apps are those of which the copy may have something.
	Apps []string `json:"apps,omitempty"`
	// Since is a time before which no file has changed unseen by the copy.
	Since time.Time `json:"since"`
	// Left is when the environment left that cluster, if it has. Overwritten means that a move back has changed the
	// data that was kept there.
	Left        time.Time `json:"left,omitzero"`
	Overwritten bool      `json:"overwritten,omitempty"`

	// Paused means that the environment's own cluster may have its apps stopped, or lack their routes.
	Paused bool `json:"paused,omitempty"`
	// Stray means that either cluster may have pods of the move, and the second one those of the apps.
	Stray bool `json:"stray,omitempty"`
	// Routed means that the second cluster may still have the routes from when it ran the environment.
	Routed bool `json:"routed,omitempty"`
}

// HasLeft reports whether the second cluster has run the environment, and so forwards its visitors.
func (m Move) HasLeft() bool { return !m.Left.IsZero() }
