package doctor

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"dodo/provision/alerts"
	"dodo/provision/offsite"
	"dodo/provision/snapshots"
	"dodo/store"
	"dodo/store/restic"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

func (e *exam) checkBackups(context.Context) string {
	var fine []string
	_ = e.Store.View(func(tx *store.Tx) error { // Examine reports a failing store
		for _, t := range snapshots.Covering(tx, store.Env{}) {
			if last, ok := e.figures.Targets[t.Name]; ok {
				fine = append(fine, fmt.Sprintf("the last in %s is of %s", t.Name, text.Stamp(last)))
			} else {
				fine = append(fine, t.Name+" is waiting for its first")
			}
		}
		for _, trouble := range offsite.Troubles(tx, store.Env{}, time.Now()) {
			e.note(Problem, "fix that, then: "+trouble.Command, "%s: %s", trouble.Title, trouble.Text)
		}
		if err := restic.CheckInstalled(); err != nil && len(snapshots.Targets.Keys(tx, "")) > 0 {
			e.note(Problem, errs.HintOf(err), "%s", errs.ReportOf(err).Error)
		}
		return nil
	})
	return strings.TrimSuffix(strings.Join(append(fine, e.checkArchives(len(fine) > 0)), "; "), "; ")
}

func (e *exam) checkArchives(hasTarget bool) string {
	const byHand = "ssh dodo backup --with-data > dodo.age"
	status, _ := e.Backups.Status() // Examine reports a failing store
	if status.ManualLacks != "" {
		e.note(Problem, "fix that, and take another: "+byHand,
			"the last one that was taken by command lacks %s", status.ManualLacks)
	}
	dir := e.Backups.Schedule.Dir
	switch {
	case dir == "" && hasTarget:
		return ""
	case dir == "":
		e.note(Warning, "add a place for them with: ssh dodo backup target add NAME LOCATION",
			"no backups are scheduled")
	case status.Problem != "":
		e.note(Problem, "fix that before the next, by "+text.Stamp(status.Next)+"; meanwhile: "+byHand,
			"the last one went wrong: %s", status.Problem)
	case status.Last.IsZero():
		e.note(Warning, "wait for the first, or: "+byHand, "%s holds none yet", dir)
	case status.IsOverdue:
		e.note(Problem, "look in dodo's log; meanwhile: "+byHand,
			"the last one is of %s", status.Last.Format(time.DateOnly))
	}
	fine := fmt.Sprintf("the last is of %s, in %s", text.Stamp(status.Last), dir)
	if status.Others > 0 {
		fine += fmt.Sprintf("; dodo never deletes the %s there that may be another server's",
			text.Count(status.Others, "backup"))
	}
	return fine
}

func (e *exam) checkAlerts(context.Context) string {
	var channels []alerts.Channel
	_ = e.Store.View(func(tx *store.Tx) error { // Examine reports a failing store
		channels = alerts.Channels(tx, "")
		return nil
	})
	for _, c := range channels {
		result := Warning
		if c.Scope == alerts.Server {
			result = Problem
		}
		if c.Problem != "" {
			e.note(result, fmt.Sprintf("ssh dodo alert test %s %s", c.Owner(), c.Name),
				"the channel %s of %s has taken nothing since %s: %s",
				c.Name, cmp.Or(c.Env, "the server"), text.Stamp(c.Failing), c.Problem)
		}
	}
	if len(channels) == 0 {
		return "nobody is alerted; add a channel with: ssh dodo alert add --server NAME < url"
	}
	return text.Count(len(channels), "channel") + ", and none is failing"
}
