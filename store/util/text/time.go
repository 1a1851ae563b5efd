package text

import "time"

// When spells a time from now: "5 minutes ago", "in 3 days".
func When(t time.Time) string {
	d := time.Since(t).Abs()
	var amount string
	switch {
	case t.IsZero():
		return ""
	case d < 10*time.Second:
		return "just now"
	case d < 90*time.Second:
		amount = Count(int(d.Seconds()), "second")
	case d < 90*time.Minute:
		amount = Count(int(d.Round(time.Minute).Minutes()), "minute")
	case d < 36*time.Hour:
		amount = Count(int(d.Round(time.Hour).Hours()), "hour")
	default:
		amount = Count(int(d.Round(24*time.Hour).Hours()/24), "day")
	}
	if t.After(time.Now()) {
		return "in " + amount
	}
	return amount + " ago"
}

// Stamp spells a time for a log or a deadline. It names the zone, as the reader's is not known.
func Stamp(t time.Time) string { return t.UTC().Format(time.DateTime + " MST") }
