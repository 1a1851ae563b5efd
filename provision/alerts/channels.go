package alerts

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"dodo/apps"
	"dodo/provision/alerts/notify"
	"dodo/provision/authz"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

const (
	maxChannels = 10
	// Heartbeat is the kind of channel that gets no messages, and is called for as long as dodo works.
	Heartbeat = notify.Heartbeat
	// DefaultBeat suits the shortest period that the usual services can watch.
	DefaultBeat = time.Minute
)

// channels are by Key(scope, name).
const channels store.Table[Channel] = "alert-channels"

// Channel is a way to reach people. Its URL is a secret.
type Channel struct {
	Name string      `json:"name"`
	Kind notify.Kind `json:"kind"`
	Host string      `json:"host"`
	// Scope and Env say whose it is. Env is empty for one of the server's.
	Scope string `json:"scope"`
	Env   string `json:"env"`
	// Trusted means that a server admin has added it, so it may be at a private address.
	Trusted bool `json:"trusted,omitempty"`
	// Every is a heartbeat's period.
	Every time.Duration `json:"every,omitempty"`
	// Problem is why it has taken nothing since Failing.
	Problem string    `json:"problem,omitempty"`
	Failing time.Time `json:"failing,omitzero"`
}

func (c Channel) key() string { return store.Key(c.Scope, c.Name) }

// Owner is the channel's, as the commands take it.
func (c Channel) Owner() string { return cmp.Or(c.Env, "--server") }

func urlName(channelKey string) string { return store.Key("alert", channelKey) }

// HasChannels reports whether anybody would hear of a scope's trouble.
func HasChannels(tx *store.Tx, scope string) bool {
	return len(channels.Keys(tx, store.Key(scope, ""))) > 0
}

// Channels lists a scope's or, with none, all.
func Channels(tx *store.Tx, scope string) []Channel {
	return channels.List(tx, strings.TrimPrefix(store.Key(scope, ""), "/"))
}

// owner returns an empty channel of an environment in which the actor has a role or, with no name, of the server.
func owner(tx *store.Tx, actor *authz.Actor, envName string, need store.Role) (Channel, error) {
	if envName == "" {
		return Channel{Scope: Server}, actor.NeedAdminIn(tx)
	}
	env, err := actor.EnvIn(tx, envName, need)
	if err == nil && need == store.Admin {
		err = target.CheckChangeable(env)
	}
	return Channel{Scope: env.ID, Env: env.Name}, err
}

// Add asks for a channel. Env is empty for one of the server's.
type Add struct {
	Env, Name string
	// Kind, if it is empty, follows from the URL.
	Kind  notify.Kind
	Every time.Duration
	// ReadURL is called once the actor is known to have the right.
	ReadURL func() ([]byte, error)
}

// Add stores a channel once it has taken a first message. It replaces one of that name, whose messages it takes over.
func (s *Service) Add(ctx context.Context, actor *authz.Actor, req Add) (c Channel, err error) {
	err = s.Store.View(func(tx *store.Tx) error {
		c, err = prepare(tx, actor, req)
		return err
	})
	if err != nil {
		return c, err
	}
	typed, err := req.ReadURL()
	if err != nil {
		return c, err
	}
	address, err := notify.Parse(typed, req.Kind)
	if err != nil {
		return c, err
	}
	c.Kind, c.Host = address.Kind, address.URL.Hostname()
	if err := s.send(ctx, c, address, testMessage(c)); err != nil {
		return c, errs.CodeOf(err).Errorf("%s has not taken a test message, so it is not added: %w", c.Name, err)
	}
	return c, actor.Update(func(tx *store.Tx) error {
		if now, err := prepare(tx, actor, req); err != nil || now.Scope != c.Scope {
			return cmp.Or(err, target.ErrEnvGone)
		}
		s.put(tx, c, address)
		return nil
	})
}

func prepare(tx *store.Tx, actor *authz.Actor, req Add) (Channel, error) {
	c, err := owner(tx, actor, req.Env, store.Admin)
	if err != nil {
		return c, err
	}
	if err := apps.CheckName("channel", req.Name); err != nil {
		return c, err
	}
	c.Name, c.Trusted = req.Name, actor.User(tx).Admin
	switch {
	case !channels.Has(tx, c.key()) && len(Channels(tx, c.Scope)) >= maxChannels:
		return c, errs.Limit.Errorf("that is more than the limit of %d channels", maxChannels).
			Hint("remove one with: ssh dodo alert remove %s NAME", c.Owner())
	case req.Kind != Heartbeat && req.Every != 0:
		return c, errs.Usage.Errorf("--every is for a heartbeat").Hint("add --kind heartbeat, or leave it out")
	case req.Kind == Heartbeat && req.Env != "":
		return c, errs.Invalid.Errorf("a heartbeat is the server's").Hint("a server admin can add one with --server")
	case req.Kind == Heartbeat:
		c.Every = max(cmp.Or(req.Every, DefaultBeat), time.Second)
	}
	return c, nil
}

func (s *Service) put(tx *store.Tx, c Channel, address notify.Address) {
	isNew := !channels.Has(tx, c.key())
	channels.Put(tx, c.key(), c)
	tx.Seal(urlName(store.Key(c.key(), "url")), []byte(address.URL.String()))
	if c.Kind == Heartbeat {
		outbox.DeleteAll(tx, store.Key(c.key(), ""))
	}
	// It would otherwise hear only of their end.
	if firing := Active(tx, c.Scope); isNew {
		for _, about := range slices.Sorted(maps.Keys(firing)) {
			s.enqueue(tx, c, Firing, firing[about])
		}
	}
	tx.AfterCommit(func() {
		s.deliveries.Add(c.key())
		s.OnChannel(c.Scope)
	})
}

func testMessage(c Channel) Message {
	return newMessage(Notice, Alert{
		Kind: Test, Env: c.Env, Title: "Alerts of " + cmp.Or(c.Env, "the server") + " reach " + c.Name,
		Text: "This is a test. Nothing is wrong.", Command: "ssh dodo alert list " + c.Owner(), Since: time.Now().UTC(),
	})
}

func find(tx *store.Tx, actor *authz.Actor, envName, name string) (Channel, error) {
	c, err := owner(tx, actor, envName, store.Admin)
	if err != nil {
		return c, err
	}
	found, ok := channels.Get(tx, store.Key(c.Scope, name))
	if !ok {
		return c, errs.NotFound.Errorf("there is no channel %q", text.Shorten(name, 60)).
			Hint("list them with: ssh dodo alert list %s", c.Owner())
	}
	return found, nil
}

// Remove deletes a channel, with the messages that wait for it.
func (s *Service) Remove(actor *authz.Actor, envName, name string) error {
	return actor.Update(func(tx *store.Tx) error {
		c, err := find(tx, actor, envName, name)
		if err != nil {
			return err
		}
		channels.Delete(tx, c.key())
		outbox.DeleteAll(tx, store.Key(c.key(), ""))
		tx.Shred(urlName(store.Key(c.key(), "")))
		if !HasChannels(tx, c.Scope) {
			active.DeleteAll(tx, store.Key(c.Scope, ""))
		}
		return nil
	})
}

// Test sends a channel a message now, and returns why that fails.
func (s *Service) Test(ctx context.Context, actor *authz.Actor, envName, name string) error {
	var c Channel
	err := actor.Update(func(tx *store.Tx) (err error) {
		c, err = find(tx, actor, envName, name)
		return err
	})
	if err != nil {
		return err
	}
	if err := s.sendTo(ctx, c, testMessage(c)); err != nil {
		return errs.CodeOf(err).Errorf("%s has not taken the message: %w", name, err)
	}
	s.deliveries.Add(c.key()) // what waits for it need not wait longer
	return nil
}

// Listed is a channel as its users see it.
type Listed struct {
	Name string      `json:"name"`
	Kind notify.Kind `json:"kind"`
	Host string      `json:"host"`
	// Queued counts the messages that it has not taken yet, and Problem says why.
	Queued  int    `json:"queued"`
	Problem string `json:"problem,omitempty"`
}

// Overview is what `alert list` shows.
type Overview struct {
	Channels []Listed `json:"channels"`
	Firing   []Alert  `json:"firing"`
}

// List returns the channels and the alerts of an environment or, with no name, of the server.
func (s *Service) List(actor *authz.Actor, envName string) (Overview, error) {
	o := Overview{Channels: []Listed{}, Firing: []Alert{}}
	err := s.Store.View(func(tx *store.Tx) error {
		of, err := owner(tx, actor, envName, store.Write)
		if err != nil {
			return err
		}
		for _, c := range Channels(tx, of.Scope) {
			queued := len(outbox.Keys(tx, store.Key(c.key(), "")))
			o.Channels = append(o.Channels, Listed{c.Name, c.Kind, c.Host, queued, c.Problem})
		}
		o.Firing = append(o.Firing, active.List(tx, store.Key(of.Scope, ""))...)
		return nil
	})
	return o, err
}
