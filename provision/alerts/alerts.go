// Package alerts tells people of trouble, once when it starts and once when it ends. A message is stored with the
// change that causes it, and stays until its channel has taken it. Package monitor finds the trouble.
package alerts

import (
	"cmp"
	"crypto/rand"
	"maps"
	"slices"
	"strings"
	"time"

	"dodo/provision/background"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/text"
)

// Server is the scope of the server's channels and alerts. An environment's is its ID.
const Server = target.InfraRepository

// maxQueued bounds the messages that wait for one channel.
const maxQueued = 1000

// Kind is a sort of trouble. Webhooks get it, so its spelling never changes.
type Kind string

// The kinds of trouble.
const (
	Backup      Kind = "backup"
	AppDown     Kind = "app_down"
	CrashLoop   Kind = "crash_loop"
	OutOfMemory Kind = "out_of_memory"
	Deploy      Kind = "deploy"
	Cron        Kind = "cron"
	Certificate Kind = "certificate"
	Disk        Kind = "disk"
	Cluster     Kind = "cluster"
	Restart     Kind = "restart"
	Test        Kind = "test"
)

// Alert is one thing that is wrong. Its words go to other people's servers, so they hold no secret.
type Alert struct {
	Kind  Kind   `json:"kind"`
	Env   string `json:"env,omitempty"`
	App   string `json:"app,omitempty"`
	Title string `json:"title"`
	Text  string `json:"text,omitempty"`
	// Command is the one to run next.
	Command string    `json:"command,omitempty"`
	Since   time.Time `json:"since"`
}

// Status says why a message is sent.
type Status string

// An alert is Firing and later Resolved. A Notice is of something that is over as soon as it is known.
const (
	Firing   Status = "firing"
	Resolved Status = "resolved"
	Notice   Status = "notice"
)

// Message is an alert on its way. Its ID stays the same if it is sent again.
type Message struct {
	ID     string    `json:"id"`
	Status Status    `json:"status"`
	Time   time.Time `json:"time"`
	Alert
}

const (
	// active are by Key(scope, what the alert is about), and outbox by Key(scope, channel, serial).
	active store.Table[Alert]   = "alerts"
	outbox store.Table[Message] = "alert-outbox"
)

// Service keeps alerts and delivers them.
type Service struct {
	Store *store.Store
	// OnChannel is told of a scope that has been given a channel.
	OnChannel func(scope string)

	// deliveries are by the key of a channel.
	deliveries background.Rounds[string]
}

// Active returns a scope's alerts, by what each is about.
func Active(tx *store.Tx, scope string) map[string]Alert {
	all := map[string]Alert{}
	for key, alert := range active.Scan(tx, store.Key(scope, "")) {
		all[strings.TrimPrefix(key, scope+"/")] = alert
	}
	return all
}

// Set makes some alerts all that a scope has. One that it has already stays as it was announced.
func (s *Service) Set(scope string, wanted map[string]Alert) error {
	isSame := false
	err := s.Store.View(func(tx *store.Tx) error {
		isSame = maps.EqualFunc(Active(tx, scope), wanted, func(Alert, Alert) bool { return true })
		return nil
	})
	if err != nil || isSame {
		return err
	}
	return s.Store.Update(func(tx *store.Tx) error {
		if HasChannels(tx, scope) {
			s.set(tx, scope, wanted)
		}
		return nil
	})
}

func (s *Service) set(tx *store.Tx, scope string, wanted map[string]Alert) {
	before := Active(tx, scope)
	for _, about := range slices.Sorted(maps.Keys(before)) {
		if _, stays := wanted[about]; !stays {
			active.Delete(tx, store.Key(scope, about))
			s.announce(tx, scope, Resolved, before[about])
		}
	}
	for _, about := range slices.Sorted(maps.Keys(wanted)) {
		if _, isKnown := before[about]; !isKnown {
			alert := wanted[about].tidied()
			active.Put(tx, store.Key(scope, about), alert)
			s.announce(tx, scope, Firing, alert)
		}
	}
}

// Notify sends a scope's channels one message, of something that is over.
func (s *Service) Notify(tx *store.Tx, scope string, alert Alert) {
	s.announce(tx, scope, Notice, alert.tidied())
}

// tidied leaves out what programs have printed, which may be anything.
func (a Alert) tidied() Alert {
	a.Title = text.Shorten(text.Line(a.Title), 200)
	a.Text = text.Shorten(text.Plain(text.WithoutLogs(a.Text)), 1000)
	a.Since = cmp.Or(a.Since, time.Now()).UTC()
	return a
}

func (s *Service) announce(tx *store.Tx, scope string, status Status, alert Alert) {
	for _, channel := range channels.List(tx, store.Key(scope, "")) {
		s.enqueue(tx, channel, status, alert)
	}
}

func newMessage(status Status, alert Alert) Message {
	return Message{ID: rand.Text(), Status: status, Time: time.Now().UTC(), Alert: alert}
}

func (s *Service) enqueue(tx *store.Tx, c Channel, status Status, alert Alert) {
	if c.Kind == Heartbeat {
		return
	}
	if queued := outbox.Keys(tx, store.Key(c.key(), "")); len(queued) >= maxQueued {
		outbox.Delete(tx, queued[0])
	}
	outbox.Put(tx, store.Key(c.key(), store.Serial(outbox.Next(tx))), newMessage(status, alert))
	tx.AfterCommit(func() { s.deliveries.Add(c.key()) })
}

// ForgetEnv is for one that is deleted.
func ForgetEnv(tx *store.Tx, env store.Env) {
	all := store.Key(env.ID, "")
	channels.DeleteAll(tx, all)
	active.DeleteAll(tx, all)
	outbox.DeleteAll(tx, all)
	tx.Shred(urlName(all))
}
