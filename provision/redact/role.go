package redact

import (
	"dodo/store"
	"dodo/store/util/text"
)

// ForRole takes the lines of pods' logs out of a message, unless it is for someone who may read those logs.
func ForRole(role store.Role, message string) string {
	if role.Includes(store.Logs) {
		return message
	}
	return text.WithoutLogs(message)
}
