package alerts

import (
	"context"
	"strings"
	"time"

	"dodo/deploy/fetch"
	"dodo/deploy/kube"
	"dodo/provision/alerts/notify"
	"dodo/provision/background"
	"dodo/store"
	"dodo/store/util/text"
)

// longestPause is between two tries of a channel that fails.
const longestPause = 5 * time.Minute

// Deliver sends each channel its messages, in order, and beats the heartbeats. It runs until ctx ends.
func (s *Service) Deliver(ctx context.Context) {
	background.LogError(ctx, s.Store.View(func(tx *store.Tx) error {
		for _, key := range channels.Keys(tx, "") {
			s.deliveries.Add(key)
		}
		return nil
	}))
	s.deliveries.Run(ctx, s.deliver)
}

// deliver sends a channel one message, and returns the pause before the next.
func (s *Service) deliver(ctx context.Context, key string) time.Duration {
	var c Channel
	var next string
	var message Message
	err := s.Store.View(func(tx *store.Tx) error {
		c, _ = channels.Get(tx, key)
		for next, message = range outbox.Scan(tx, store.Key(key, "")) {
			break
		}
		return nil
	})
	if err != nil {
		return longestPause // and no heartbeat, as dodo does not work
	}
	if next == "" && c.Kind != Heartbeat || ctx.Err() != nil {
		return 0
	}
	// A message that a shutdown cuts off may have arrived, and would come again.
	sending, cancel := kube.WithGrace(ctx)
	defer cancel()
	failure := s.sendTo(sending, c, message)
	if failure != nil && ctx.Err() != nil {
		return 0
	}
	if err := s.record(&c, next, failure); err != nil {
		// With a full disk, sending again would only repeat it.
		for background.Sleep(ctx, time.Second) && s.record(&c, next, failure) != nil {
		}
	}
	switch {
	case c.Kind == Heartbeat:
		return c.Every
	case failure != nil:
		return background.Patience(c.Failing, longestPause)
	}
	return time.Nanosecond
}

// record notes how a try has gone. It writes nothing if that is no news.
func (s *Service) record(c *Channel, sent string, failure error) error {
	before := *c
	c.Problem = ""
	if failure != nil {
		c.Problem, sent = failure.Error(), ""
	}
	if before.Problem == "" && failure != nil {
		c.Failing = time.Now().UTC()
	} else if failure == nil {
		c.Failing = time.Time{}
	}
	if sent == "" && c.Problem == before.Problem {
		return nil
	}
	return s.Store.Update(func(tx *store.Tx) error {
		if sent != "" {
			outbox.Delete(tx, sent)
		}
		channels.Edit(tx, c.key(), func(now *Channel) { now.Problem, now.Failing = c.Problem, c.Failing })
		return nil
	})
}

func (s *Service) sendTo(ctx context.Context, c Channel, m Message) error {
	typed, err := s.Store.Secret(urlName(store.Key(c.key(), "url")))
	if err != nil {
		return err
	}
	address, err := notify.Parse(typed, c.Kind)
	if err != nil {
		return err
	}
	return s.send(ctx, c, address, m)
}

func (s *Service) send(ctx context.Context, c Channel, to notify.Address, m Message) error {
	env, _, err := store.Envs.Read(s.Store, c.Env)
	if err != nil {
		return err
	}
	return to.Send(ctx, fetch.Rule{Anywhere: c.Trusted, Allowed: env.Sources}.Dial, m.worded())
}

// worded is a message as a person reads it.
func (m Message) worded() notify.Message {
	out := notify.Message{ID: m.ID, Time: m.Time, Subject: m.Title, Urgent: m.Status == Firing, Data: m}
	lines := []string{m.Text, "Next: " + m.Command}
	if m.Status == Resolved {
		out.Subject = "Resolved: " + m.Title
		lasted := text.Duration(m.Time.Sub(m.Since).Round(time.Second))
		lines = []string{"It began at " + text.Stamp(m.Since) + ", and lasted " + lasted + ".", "See: " + m.Command}
	}
	out.Body = strings.TrimSpace(strings.Join(lines, "\n"))
	return out
}
