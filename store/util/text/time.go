package text

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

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

// ParseDuration reads a length of time as Go does, and whole days too.
func ParseDuration(s string) (time.Duration, error) {
	days, ok := strings.CutSuffix(s, "d")
	if !ok {
		return time.ParseDuration(s)
	}
	n, err := strconv.ParseUint(days, 10, 15)
	return time.Duration(n) * 24 * time.Hour, err
}

var zeroUnits = regexp.MustCompile(`(h)0m0s$|(m)0s$`)

// Duration spells a length of time as ParseDuration reads it: "15m", "7d".
func Duration(d time.Duration) string {
	const day = 24 * time.Hour
	if d > day && d%day == 0 {
		return fmt.Sprint(int64(d/day), "d")
	}
	return zeroUnits.ReplaceAllString(d.String(), "$1$2")
}
