package offsite

import (
	"maps"
	"slices"
	"time"

	"dodo/provision/alerts"
	"dodo/provision/snapshots"
	"dodo/store"
	"dodo/store/util/text"
)

// Troubles says what is wrong with an environment's backups, or with the server's, by what each is about.
func Troubles(tx *store.Tx, env store.Env, now time.Time) map[string]alerts.Alert {
	all := map[string]alerts.Alert{}
	for _, t := range snapshots.Covering(tx, env) {
		maps.Copy(all, troublesOf(tx, t, env, now))
	}
	return all
}

func troublesOf(tx *store.Tx, t snapshots.Target, env store.Env, now time.Time) map[string]alerts.Alert {
	found, state := map[string]alerts.Alert{}, snapshots.StateOf(tx, t, snapshots.ScopeOf(env))
	add := func(about, title, words, verb string) {
		found[store.Key("backup", t.ID, about)] = alerts.Alert{
			Kind: alerts.Backup, Env: env.Name, Title: title, Text: words, Command: t.Command(verb, env.Name),
		}
	}
	whose, problems := "of "+nameOf(env)+" to "+t.Name, state.Backups.Problems
	// An app that keeps failing must not hide a failure of the target.
	if problem := problems[""]; problem != "" {
		add("failed", "The backup "+whose+" has failed", problem, "run")
	}
	if delete(problems, ""); len(problems) > 0 {
		add("apps", "Some apps are missing from the backup "+whose, summarize(problems), "run")
	}
	since := slices.MaxFunc([]time.Time{state.Backups.Good, t.Created, env.Created}, time.Time.Compare)
	if len(found) == 0 && t.Every != 0 && now.Sub(since) > 2*t.Every {
		add("overdue", "The backup "+whose+" is overdue", "There has been none since "+text.Stamp(since)+".", "run")
	}
	if problem := state.Checks.Problems[""]; problem != "" {
		add("check", "The check of the backups "+whose+" has failed", problem, "verify")
	}
	return found
}

// LastBackups says when each of the server's targets last got all that it should, by its name.
func LastBackups(tx *store.Tx) map[string]time.Time {
	last := map[string]time.Time{}
	for _, t := range snapshots.Covering(tx, store.Env{}) {
		if good := snapshots.StateOf(tx, t, t.Scope).Backups.Good; !good.IsZero() {
			last[t.Name] = good
		}
	}
	return last
}
