package snapshots

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"dodo/store"
	"dodo/store/restic"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

const (
	// DefaultKeep has the last few too, so that a backup taken before an upgrade outlives the next one of that day.
	DefaultKeep = "last=3,daily=7,weekly=4,monthly=6"
	maxKeep     = 1000
	// prunePeriod spares the target, as a prune reads the list of every file in every snapshot.
	prunePeriod = 24 * time.Hour
)

// Keep says how many of each app's backups stay, by the name of a rule.
type Keep map[string]int

// rule keeps the newest backup of each of the latest periods that have one. Periods are in UTC.
type rule struct {
	name   string
	period func(Backup) string
}

func formatted(layout string) func(Backup) string {
	return func(b Backup) string { return b.Time.UTC().Format(layout) }
}

var rules = []rule{
	{"last", func(b Backup) string { return b.ID }},
	{"hourly", formatted("2006-01-02 15")},
	{"daily", formatted(time.DateOnly)},
	{"weekly", func(b Backup) string { return fmt.Sprint(b.Time.UTC().ISOWeek()) }},
	{"monthly", formatted("2006-01")},
	{"yearly", formatted("2006")},
}

// ParseKeep reads a list such as daily=7,weekly=4.
func ParseKeep(typed string) (Keep, error) {
	keep := Keep{}
	for item := range strings.SplitSeq(typed, ",") {
		name, number, _ := strings.Cut(strings.TrimSpace(item), "=")
		count, err := strconv.Atoi(number)
		isRule := slices.ContainsFunc(rules, func(r rule) bool { return r.name == name })
		if err != nil || !isRule || count < 1 || count > maxKeep || keep[name] != 0 {
			return nil, errs.Invalid.Errorf("%q does not say what to keep", text.Shorten(item, 40)).Hint(
				"write it like daily=7,weekly=4, with each of last, hourly, daily, weekly, monthly and yearly "+
					"once at most, and numbers from 1 to %d", maxKeep)
		}
		keep[name] = count
	}
	return keep, nil
}

func (k Keep) String() string {
	var items []string
	for _, r := range rules {
		if k[r.name] > 0 {
			items = append(items, fmt.Sprint(r.name, "=", k[r.name]))
		}
	}
	return strings.Join(items, ",")
}

// kept returns the IDs of the backups that stay. Each app counts apart, and so do partial backups, which thus never
// push out a whole one.
func (k Keep) kept(oldestFirst []Backup) map[string]bool {
	type series struct {
		rule, app string
		partial   bool
	}
	kept, periods := map[string]bool{}, map[series][]string{}
	for _, b := range slices.Backward(oldestFirst) {
		for _, r := range rules {
			of := series{r.name, b.App, b.Partial}
			if len(periods[of]) < k[r.name] && !slices.Contains(periods[of], r.period(b)) {
				periods[of], kept[b.ID] = append(periods[of], r.period(b)), true
			}
		}
	}
	return kept
}

// expired returns an owner's snapshots that no backup which stays needs, with the main ones first. Each of the server's
// backups needs that of each app which was the latest at its time.
func (k Keep) expired(all []restic.Snapshot, owner string, ofServer []Backup) (list []restic.Snapshot) {
	isOthers := func(b Backup) bool { return b.Snapshots[0].Tag(ownerTag) != owner }
	own := slices.DeleteFunc(Group(all), isOthers)
	kept, needed := k.kept(own), map[string]bool{}
	for _, server := range ofServer {
		latest := map[string]string{}
		for _, b := range own {
			if !b.Time.After(server.Time) {
				latest[b.App] = b.ID
			}
		}
		for _, id := range latest {
			kept[id] = true
		}
	}
	for _, b := range Group(all) {
		for _, s := range b.Snapshots {
			needed[s.ID] = needed[s.ID] || kept[b.ID] || isOthers(b)
		}
	}
	for _, s := range all {
		switch {
		case needed[s.ID] || s.Tag(ownerTag) != owner:
		case s.Tag(partsTag) != "":
			list = slices.Insert(list, 0, s)
		default:
			list = append(list, s)
		}
	}
	return list
}

func (r *Repository) expired() (list []restic.Snapshot, err error) {
	err = r.service.Store.View(func(tx *store.Tx) error {
		var ofServer []Backup
		if r.Env.ID != "" {
			ofServer = List(tx, store.Env{}, r.Target)
		}
		list = r.Target.Keep.expired(catalog.List(tx, store.Key(r.key(), "")), r.owner(), ofServer)
		return nil
	})
	return list, err
}

// ErrBeingRead means that nothing was deleted, as a restore or a download is under way.
var ErrBeingRead error = errs.Conflict.Errorf("a restore or a download is reading from it").
	Hint("try again when that has ended")

// Expire deletes the backups that the target no longer keeps. It frees their room once a day, or at once with now.
func (r *Repository) Expire(ctx context.Context, now bool) error {
	if !r.readers().TryAcquire(maxReaders) {
		return fmt.Errorf("%s: %w", r.Name, ErrBeingRead)
	}
	defer r.readers().Release(maxReaders)
	expired, err := r.expired()
	if err != nil {
		return err
	}
	for _, s := range expired {
		// After a crash between these two, the snapshot is found again, and not missed.
		err := r.edit(func(tx *store.Tx, record *repositoryRecord) {
			catalog.Delete(tx, store.Key(r.key(), s.ID))
			record.Forgotten = true
		})
		if err != nil {
			return err
		}
		if err := r.Forget(ctx, s.ID); err != nil {
			return err
		}
	}
	record, _, err := repositories.Read(r.service.Store, r.key())
	if isDue := record.Forgotten && time.Since(record.Pruned) > prunePeriod; err != nil || !isDue && !now {
		return err
	}
	if err := r.Prune(ctx); err != nil {
		return err
	}
	return r.edit(func(_ *store.Tx, record *repositoryRecord) {
		record.Forgotten, record.Pruned = false, time.Now().UTC()
	})
}
