package apps

import (
	"time"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

const (
	// NoSleep is the word for an app that stays awake.
	NoSleep = "off"
	// PreviewSleep outlasts the pauses of somebody who is looking at a preview.
	PreviewSleep = "30m"

	minSleep, maxSleep = 5 * time.Second, 30 * 24 * time.Hour
)

// ParseSleep reads how long an app is idle before it sleeps. That is zero for one that never does.
func ParseSleep(typed string) (time.Duration, error) {
	if typed == "" || typed == NoSleep {
		return 0, nil
	}
	after, err := text.ParseDuration(typed)
	if err != nil || after < minSleep || after > maxSleep {
		return 0, errs.Invalid.Errorf("%q is no time to sleep after", text.Shorten(typed, 30)).
			Hint("give one from %s to %s, such as 15m, or off", minSleep, text.Duration(maxSleep))
	}
	return after, nil
}
