package kube

import (
	"strings"

	"dodo/store"
	"dodo/store/util/text"
)

// These words are in a Pod's Problem. Jobs store that as text, so they never change.
const (
	noImageWords     = "cannot get the image"
	cannotStartWords = "cannot start container"
	outOfMemoryWords = "ran out of memory"
	exitWords        = "exited with code"
	unscheduledWords = "cannot be scheduled"
	// quotaWords are the API server's.
	quotaWords = "exceeded quota"
)

// CauseIn returns the cause that a message quotes from a Pod's Problem, if it does.
func CauseIn(message string) store.Cause {
	message = text.WithoutLogs(message)
	has := func(words string) bool { return strings.Contains(message, words) }
	switch {
	case has(noImageWords):
		return store.NoImage
	case has(outOfMemoryWords):
		return store.OutOfMemory
	case has(cannotStartWords):
		return store.CannotStart
	case has(exitWords):
		return store.Crashed
	case has(quotaWords), has(unscheduledWords) && has("Insufficient"):
		return store.NoRoom
	}
	return ""
}
