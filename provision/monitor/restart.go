package monitor

import (
	"fmt"
	"strings"

	"dodo/provision/alerts"
	"dodo/provision/task"
	"dodo/store"
)

// Started notes that dodo runs. If it never noted its last end, that tells the server's channels, and those of each
// environment whose jobs were cut off. It comes right after the engine's start.
func (s *Service) Started() error {
	cutOff := map[string][]task.Job{alerts.Server: nil}
	for _, job := range s.Engine.Unfinished("") {
		cutOff[job.Scope] = append(cutOff[job.Scope], job)
		if job.Scope != alerts.Server {
			cutOff[alerts.Server] = append(cutOff[alerts.Server], job)
		}
	}
	return s.Store.Update(func(tx *store.Tx) error {
		if store.Settings.Has(tx, store.RunningSetting) {
			for scope, jobs := range cutOff {
				s.Alerts.Notify(tx, scope, restartAlert(scope, jobs))
			}
		}
		store.Settings.Put(tx, store.RunningSetting, "yes")
		return nil
	})
}

func restartAlert(scope string, cutOff []task.Job) alerts.Alert {
	alert := alerts.Alert{
		Kind: alerts.Restart, Title: "dodo was killed or has crashed, and runs again", Text: "No job was under way.",
		Command: "ssh dodo doctor",
	}
	if len(cutOff) == 0 {
		return alert
	}
	var names []string
	for _, job := range cutOff {
		names = append(names, fmt.Sprintf("job %s (%s)", job.ID, job.Title))
	}
	alert.Text = "These were cut off, and go on now: " + strings.Join(names, ", ") + "."
	alert.Command = "ssh dodo job status " + cutOff[0].ID
	if scope != alerts.Server {
		alert.Env = cutOff[0].Subject
	}
	return alert
}

// Stopped notes that dodo has ended in order.
func (s *Service) Stopped() error {
	return s.Store.Update(func(tx *store.Tx) error {
		store.Settings.Delete(tx, store.RunningSetting)
		return nil
	})
}
