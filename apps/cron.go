package apps

import (
	"strings"
	"time"
	_ "time/tzdata" // a server may have no zones of its own

	"dodo/store/util/errs"
	"dodo/store/util/text"

	"github.com/robfig/cron/v3"
)

// Cron is a command that runs on a schedule.
type Cron struct {
	Schedule string   `json:"schedule" yaml:"schedule"`
	Timezone string   `json:"timezone" yaml:"timezone,omitempty"`
	Command  []string `json:"command" yaml:"command"`
}

// Next returns when it runs after a time, or why it never would.
func (c Cron) Next(after time.Time) (time.Time, error) {
	zone, err := time.LoadLocation(c.Timezone)
	if err != nil || zone == time.Local {
		return time.Time{}, errs.Invalid.Errorf("there is no time zone %q", text.Shorten(c.Timezone, 40)).
			Hint("name one like Europe/Berlin or UTC")
	}
	const example = "give minute, hour, day, month and weekday, such as '0 3 * * *', or @hourly or @daily"
	shown := text.Shorten(c.Schedule, 60)
	// The library takes a zone there, which Kubernetes does not.
	if strings.Contains(c.Schedule, "TZ=") {
		return time.Time{}, errs.Invalid.Errorf("%q has a time zone in it", shown).Hint("give that with --timezone")
	}
	schedule, err := cron.ParseStandard(c.Schedule)
	if err != nil {
		return time.Time{}, errs.Invalid.Errorf("%q is not a schedule (%v)", shown, err).Hint(example)
	}
	next := schedule.Next(after.In(zone))
	if next.IsZero() {
		return next, errs.Invalid.Errorf("the schedule %q names a day that never comes", shown).Hint(example)
	}
	return next.UTC(), nil
}
