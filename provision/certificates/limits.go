package certificates

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"dodo/apps/builtin/certs"
	"dodo/provision/domains"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// dodo warns once no more than one in so many of a registered domain's new certificates is left.
const lowShare = 5

// line is the subjects under one registered domain that need a new certificate, in the order in which they get it.
type line struct {
	certs.Ledger
	registered string
	waiting    []certs.Subject
}

func (s *Service) hasLimit() bool { return s.Directory != "" && s.Limit.Count > 0 }

// lineOf puts the orders that have asked for their turn first, and then the domains that are yet to, oldest first.
func (s *Service) lineOf(tx *store.Tx, name string) line {
	l := line{Ledger: s.acme().Ledger(tx, name, time.Now()), registered: certs.Registered(name)}
	var queued, later []certs.Subject
	since := map[certs.Subject]time.Time{}
	isNew := func(subject certs.Subject, order store.Order) bool {
		return order.Directory != s.Directory && !l.IsRenewal(subject) && certs.Registered(subject.Name) == l.registered
	}
	for key, envName := range store.Domains.Scan(tx, store.DomainKey(l.registered)) {
		other := certs.ForDomain(store.DomainOfKey(key))
		order, _ := store.Orders.Get(tx, other.Key())
		if !isNew(other, order) || s.Domains.Way(tx, other.Name) == domains.ByRecords {
			continue
		}
		switch env, _ := store.Envs.Get(tx, envName); {
		case !domains.Keeps(env, other.Name) || env.State == store.EnvFailed:
		case order.Queued.IsZero():
			later, since[other] = append(later, other), env.Created
		default:
			queued, since[other] = append(queued, other), order.Queued
		}
	}
	for key, order := range store.Orders.Scan(tx, certs.HostKeys(l.registered)) {
		if other := certs.HostOfKey(key); !order.Queued.IsZero() && isNew(other, order) {
			queued, since[other] = append(queued, other), order.Queued
		}
	}
	byAge := func(a, b certs.Subject) int { return since[a].Compare(since[b]) }
	slices.SortStableFunc(queued, byAge)
	slices.SortStableFunc(later, byAge)
	l.waiting = slices.Concat(inTurns(queued), later)
	return l
}

// inTurns has the environments take turns with their host names, so that one with hundreds keeps no other waiting.
func inTurns(queued []certs.Subject) []certs.Subject {
	round, before := map[certs.Subject]int{}, map[string]int{}
	for _, subject := range queued {
		if subject.IsHost() {
			round[subject] = before[subject.EnvID]
			before[subject.EnvID]++
		}
	}
	slices.SortStableFunc(queued, func(a, b certs.Subject) int { return round[a] - round[b] })
	return queued
}

// hold is why the CA's limits keep an order waiting, and until when. The zero value is none.
type hold struct {
	until time.Time
	cause string
}

// holdOn never keeps the renewal of a served certificate waiting. The CA exempts one that it has advised, and
// checkSpare has let any other pass.
func (s *Service) holdOn(tx *store.Tx, l line, subject certs.Subject) hold {
	if order, _ := store.Orders.Get(tx, subject.Key()); order.Directory == s.Directory {
		return hold{}
	}
	limit, ahead, what := l.SameNames(subject), 0, "for the same names"
	if place := slices.Index(l.waiting, subject); place >= 0 {
		limit, ahead, what = l.NewNames(), place, "for new names under "+l.registered
	}
	until := limit.Turn(ahead)
	if until.IsZero() {
		return hold{}
	}
	return hold{until, fmt.Sprintf("the CA gives %s %s %s", text.Count(limit.Count, "certificate"), limit.Per(), what)}
}

// awaitTurn has an order wait until the CA would take it. It keeps its place in the line from then until it ends.
func (s *Service) awaitTurn(subject certs.Subject) error {
	if !s.hasLimit() {
		return nil
	}
	var held hold
	var meanwhile string
	err := s.editOrder(subject, func(tx *store.Tx, order *store.Order) error {
		order.Queued = cmp.Or(order.Queued, time.Now().UTC())
		store.Orders.Put(tx, subject.Key(), *order)
		held, meanwhile = s.holdOn(tx, s.lineOf(tx, subject.Name), subject), s.meanwhile(tx, subject)
		return nil
	})
	if err != nil || held.until.IsZero() {
		return err
	}
	reason := fmt.Sprintf("%s; its turn is at %s, and %s", held.cause, text.Stamp(held.until), meanwhile)
	return task.Wait(reason, s.wakeBy(held.until))
}

// wakeBy ends a long wait early when a domain is removed, which may be the one that waits or one ahead of it.
func (s *Service) wakeBy(at time.Time) <-chan struct{} {
	return s.Domains.NextChange(min(time.Until(at), longestPause))
}

func (s *Service) meanwhile(tx *store.Tx, subject certs.Subject) string {
	if _, ok := s.trusted(tx, subject); ok {
		return "until then its present certificate serves"
	}
	if subject.IsHost() {
		return "until then browsers show a warning"
	}
	return "until then its environment's own CA serves, which browsers do not trust"
}

// spare is how many new certificates are left once all that wait have theirs.
func (l line) spare() int { return l.NewNames().Left() - len(l.waiting) }

// shortage says that few new certificates are left, if that is so.
func (l line) shortage() string {
	limit := l.NewNames()
	if l.spare() > limit.Count/lowShare {
		return ""
	}
	state := fmt.Sprintf("dodo has %d left", l.spare())
	if l.spare() < 0 {
		state = fmt.Sprintf("%s must wait, the last until %s",
			text.Count(-l.spare(), "order"), text.Stamp(limit.Turn(len(l.waiting)-1)))
	}
	return fmt.Sprintf("the CA gives %s %s for new names under %s, and %s; one comes back every %s",
		text.Count(limit.Count, "certificate"), limit.Per(), l.registered, state, spellInterval(limit.Interval()))
}

func spellInterval(d time.Duration) string {
	if d < time.Minute {
		return d.Round(time.Millisecond).String()
	}
	return text.Count(int(d.Round(time.Minute).Minutes()), "minute")
}

// warner words the warnings of one transaction, and works out each line once.
type warner struct {
	*Service
	tx    *store.Tx
	lines map[string]line
}

func (s *Service) newWarner(tx *store.Tx) warner { return warner{s, tx, map[string]line{}} }

func (w warner) line(name string) line {
	registered := certs.Registered(name)
	if _, isKnown := w.lines[registered]; !isKnown {
		w.lines[registered] = w.lineOf(w.tx, name)
	}
	return w.lines[registered]
}

// warning also returns when the subject's turn is, if it waits for one.
func (w warner) warning(subject certs.Subject) (warning string, turn time.Time) {
	if !w.hasLimit() {
		return "", turn
	}
	l := w.line(subject.Name)
	held := w.holdOn(w.tx, l, subject)
	if held.until.IsZero() {
		return l.shortage(), turn
	}
	return fmt.Sprintf("%s waits for a trusted certificate, as %s; its turn is at about %s, and %s",
		subject.Name, held.cause, text.Stamp(held.until), w.meanwhile(w.tx, subject)), held.until
}

// Warnings say which of an environment's domains wait for the CA's limits, or else that those are near.
func (s *Service) Warnings(env store.Env) (warnings []string, err error) {
	err = s.Store.View(func(tx *store.Tx) error {
		w := s.newWarner(tx)
		for _, domain := range env.Domains() {
			if warning, _ := w.warning(certs.ForDomain(domain)); warning != "" && !slices.Contains(warnings, warning) {
				warnings = append(warnings, warning)
			}
		}
		return nil
	})
	return warnings, err
}

// Shortages say under which registered domains few new certificates are left.
func (s *Service) Shortages(envs []store.Env) (shortages []string, err error) {
	if !s.hasLimit() {
		return nil, nil
	}
	seen := map[string]bool{}
	err = s.Store.View(func(tx *store.Tx) error {
		for _, env := range envs {
			for _, domain := range env.Domains() {
				if registered := certs.Registered(domain); !seen[registered] {
					seen[registered] = true
					shortages = append(shortages, s.lineOf(tx, domain).shortage())
				}
			}
		}
		return nil
	})
	return slices.DeleteFunc(shortages, func(shortage string) bool { return shortage == "" }), err
}

// checkSpare refuses an early renewal that would take the last certificate for a subject's names. That one is for an
// environment that is made anew, and for a renewal that the CA does not exempt.
func (s *Service) checkSpare(tx *store.Tx, subject certs.Subject) error {
	if order, _ := store.Orders.Get(tx, subject.Key()); !s.hasLimit() || s.isDue(order) {
		return nil
	}
	limit := s.acme().Ledger(tx, subject.Name, time.Now()).SameNames(subject)
	turn := limit.Turn(1)
	if turn.IsZero() {
		return nil
	}
	return errs.Limit.Errorf("%s is not renewed before %s: the CA gives %d certificates %s for the same names, "+
		"and dodo keeps the last one for when it is needed", subject.Name, text.Stamp(turn), limit.Count, limit.Per()).
		Hint("its certificate is valid, and renews by itself")
}
