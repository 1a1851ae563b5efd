package domains

import (
	"cmp"
	"context"
	"errors"
	"time"

	"dodo/apps/builtin/dns"
	"dodo/apps/builtin/dns/delegation"
	"dodo/provision/authz"
	"dodo/store"
	"dodo/store/util/text"
)

// parentLife is taken for the TTL of a DS at a registry, unless a longer one is seen. None has more.
const parentLife = 48 * time.Hour

// StartRollover begins to change a domain's DNSSEC key, unless that is under way, and says what comes next.
func (s *Service) StartRollover(ctx context.Context, actor *authz.Actor, domain string) (state string, err error) {
	err = actor.Update(func(tx *store.Tx) error {
		if _, isRolling := s.Zones.Rollover(tx, domain); isRolling {
			return nil
		}
		return s.Zones.AddKey(tx, domain)
	})
	if err != nil {
		return "", err
	}
	if err := s.advanceRollover(ctx, domain); err != nil {
		return "", err
	}
	err = s.Store.View(func(tx *store.Tx) error {
		state = s.rolloverState(tx, domain)
		return nil
	})
	return cmp.Or(state, "The rollover has ended, and the old key is gone."), err
}

// AdvanceRollovers takes each as far as is safe now.
func (s *Service) AdvanceRollovers(ctx context.Context) error {
	var rolling []string
	failures := []error{s.Store.View(func(tx *store.Tx) error {
		rolling = s.Zones.Rolling(tx)
		return nil
	})}
	for _, domain := range rolling {
		failures = append(failures, s.advanceRollover(ctx, domain))
	}
	return errors.Join(failures...)
}

// advanceRollover starts the clock once everybody serves the last change, and makes the next when it has run out.
func (s *Service) advanceRollover(ctx context.Context, domain string) error {
	var before dns.Rollover
	var old *dns.PublicKey
	err := s.Store.View(func(tx *store.Tx) error {
		before, _ = s.Zones.Rollover(tx, domain)
		old = s.Zones.OtherKey(tx, domain)
		return nil
	})
	if err != nil || old == nil {
		return err
	}
	seen := s.lookAtChange(ctx, domain, before, old)
	return s.Store.Update(func(tx *store.Tx) error {
		state, isRolling := s.Zones.Rollover(tx, domain)
		if !isRolling || state != before {
			return nil // somebody else has been quicker
		}
		state.Linger = max(state.Linger, seen.linger)
		switch {
		case seen.hasOldDS:
			state.Until = time.Time{}
		case !seen.isServed:
		case state.Until.IsZero() && state.Switched:
			state.Until = time.Now().UTC().Add(state.Linger)
		case state.Until.IsZero():
			state.Until = time.Now().UTC().Add(dns.KeyLife)
		case time.Now().Before(state.Until):
		case state.Switched:
			return s.Zones.DropOldKey(tx, domain)
		default:
			return s.switchKeys(tx, domain)
		}
		s.Zones.EditRollover(tx, domain, func(stored *dns.Rollover) { *stored = state })
		return nil
	})
}

func (s *Service) switchKeys(tx *store.Tx, domain string) error {
	if err := s.Zones.SwitchKeys(tx, domain); err != nil {
		return err
	}
	s.delegate(tx, domain) // the base domain may have its DS
	return nil
}

// hasOutsideParent reports whether somebody other than dodo may have a domain's DS.
func (s *Service) hasOutsideParent(tx *store.Tx, domain string) bool {
	top := s.Registered(domain)
	return s.World.Asks(domain) && (top == domain || s.Way(tx, top) != ByDelegation)
}

// changeSeen is what the world has of a rollover's last change.
type changeSeen struct {
	// isServed means that the secondaries have it and, once the keys are switched, that the parent has let the old go.
	isServed bool
	// hasOldDS means that the parent is known not to have. linger is how long a resolver may keep the parent's DS.
	hasOldDS bool
	linger   time.Duration
}

func (s *Service) lookAtChange(ctx context.Context, domain string, state dns.Rollover, old *dns.PublicKey) changeSeen {
	isOutside := true
	_ = s.Store.View(func(tx *store.Tx) error { // in doubt the parent is asked
		isOutside = s.hasOutsideParent(tx, domain)
		return nil
	})
	switch {
	case s.Zones.Lagging(ctx, domain) != nil:
		return changeSeen{}
	case !state.Switched:
		return changeSeen{isServed: true}
	case !isOutside:
		return changeSeen{isServed: s.Zones.Lagging(ctx, s.Registered(domain)) == nil}
	}
	vouches, ttl, err := delegation.Vouches(ctx, s.World.Resolver, domain, old)
	return changeSeen{err == nil && !vouches, vouches, max(ttl, parentLife)}
}

// rolloverState is empty if none is under way.
func (s *Service) rolloverState(tx *store.Tx, domain string) string {
	state, isRolling := s.Zones.Rollover(tx, domain)
	until := text.Stamp(state.Until)
	switch {
	case !isRolling:
		return ""
	case !state.Switched && state.Until.IsZero():
		return "The new key is published, and waits for the secondaries to have it."
	case !state.Switched:
		return "The new key is published. It takes over after " + until + ", when every resolver can know it."
	case !state.Until.IsZero():
		return "The new key signs the zone. The old one goes after " + until + ", when no resolver needs it."
	case s.hasOutsideParent(tx, domain):
		return "The new key signs the zone, and the old one stays until its DS is gone from the parent. " +
			"Replace that DS with: " + dns.Spell(s.Zones.DS(tx, domain))
	}
	return "The new key signs the zone, and waits for the secondaries to have it."
}
