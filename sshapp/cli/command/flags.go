package command

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"dodo/store/util/text"

	"github.com/spf13/pflag"
)

// Duration is a flag for a length of time above zero. It also takes days.
type Duration time.Duration

func (d *Duration) Type() string { return "duration" }

func (d *Duration) String() string {
	if *d == 0 {
		return "0" // which pflag does not show as a default
	}
	return time.Duration(*d).String()
}

func (d *Duration) Set(s string) error {
	value, err := text.ParseDuration(s)
	if err != nil || value <= 0 {
		return errors.New("give a length of time such as 90s, 10m, 2h or 7d")
	}
	*d = Duration(value)
	return nil
}

// Period is a Duration that may also be off, which is zero.
type Period time.Duration

func (p *Period) Type() string { return "duration" }

func (p *Period) String() string {
	if *p == 0 {
		return "off"
	}
	return text.Duration(time.Duration(*p))
}

func (p *Period) Set(s string) error {
	if s == "off" {
		*p = 0
		return nil
	}
	if err := (*Duration)(p).Set(s); err != nil {
		return fmt.Errorf("%w, or off", err)
	}
	return nil
}

// Seconds returns a flag for a whole number of seconds, which may be zero. It leaves to nil unless it is given.
func Seconds(to **int) pflag.Value { return seconds{to} }

type seconds struct{ to **int }

func (s seconds) Type() string { return "duration" }

func (s seconds) String() string {
	if *s.to == nil {
		return ""
	}
	return fmt.Sprint(**s.to, "s")
}

func (s seconds) Set(typed string) error {
	if strings.Trim(typed, "0123456789") == "" {
		typed += "s"
	}
	value, err := text.ParseDuration(typed)
	if err != nil || value < 0 || value%time.Second != 0 {
		return errors.New("give whole seconds, such as 0, 30s or 5m")
	}
	n := int(value / time.Second)
	*s.to = &n
	return nil
}

// Count is a flag for a number above zero.
type Count int

func (c *Count) Type() string   { return "number" }
func (c *Count) String() string { return strconv.Itoa(int(*c)) }

func (c *Count) Set(s string) error {
	n, err := strconv.Atoi(s)
	if err != nil || n < 1 {
		return errors.New("give a whole number, 1 or more")
	}
	*c = Count(n)
	return nil
}

// Moment is a flag for a time: a date, a date and time, or how long ago.
type Moment time.Time

var timeLayouts = []string{
	time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04",
	time.DateTime, time.DateTime + " UTC", "2006-01-02 15:04", time.DateOnly,
}

func (m *Moment) Type() string { return "time" }

func (m *Moment) String() string {
	if time.Time(*m).IsZero() {
		return ""
	}
	return time.Time(*m).Format(time.RFC3339)
}

func (m *Moment) Set(s string) error {
	var ago Duration
	if err := ago.Set(s); err == nil {
		*m = Moment(time.Now().Add(-time.Duration(ago)))
		return nil
	}
	for _, layout := range timeLayouts {
		if t, err := time.Parse(layout, s); err == nil {
			*m = Moment(t)
			return nil
		}
	}
	return errors.New("give a time such as 24h, 7d, 2026-01-31 or 2026-01-31T14:00")
}

// Choice is a flag with a fixed set of values. An empty one counts as none, as for any flag of text.
type Choice struct {
	to      *string
	Allowed []string
}

// OneOf returns a Choice that is kept in to.
func OneOf(to *string, allowed ...string) pflag.Value { return Choice{to, allowed} }

func (c Choice) Type() string   { return "string" }
func (c Choice) String() string { return *c.to }

func (c Choice) Set(s string) error {
	if s != "" && !slices.Contains(c.Allowed, s) {
		last := len(c.Allowed) - 1
		return fmt.Errorf("give %s or %s", strings.Join(c.Allowed[:last], ", "), c.Allowed[last])
	}
	*c.to = s
	return nil
}

// RefuseRepeats makes each flag that holds one value refuse a second, which would replace the first in silence.
func RefuseRepeats(flags *pflag.FlagSet) {
	flags.VisitAll(func(f *pflag.Flag) {
		switch f.Value.(type) {
		case pflag.SliceValue, *Addresses:
		default:
			f.Value = &single{Value: f.Value}
		}
	})
}

// ErrRepeated is the refusal of a second value.
var ErrRepeated = errors.New("it is given twice, and takes only one value; leave one out")

type single struct {
	pflag.Value
	first *string
}

func (v *single) Set(s string) error {
	if v.first != nil && *v.first != s {
		return ErrRepeated
	}
	v.first = &s
	return v.Value.Set(s)
}

// Given returns a function that returns a flag's value, or nil if it was left out.
func Given[T any](flags *pflag.FlagSet, name string, value *T) func() *T {
	return func() *T {
		if flags.Changed(name) {
			return value
		}
		return nil
	}
}

// Addresses is a repeatable flag of IP addresses.
type Addresses []netip.Addr

func (a *Addresses) Type() string { return "ip" }

func (a *Addresses) String() string { return strings.Trim(fmt.Sprint(*a), "[]") }

func (a *Addresses) Set(list string) error {
	for _, s := range strings.Fields(strings.ReplaceAll(list, ",", " ")) {
		ip, err := netip.ParseAddr(s)
		if err != nil || ip.IsUnspecified() || ip.Zone() != "" {
			return errors.New("give an address that visitors can reach, such as 203.0.113.7 or 2001:db8::7")
		}
		ip = ip.Unmap()
		if !slices.Contains(*a, ip) {
			*a = append(*a, ip)
		}
	}
	return nil
}
