package redact

import (
	"testing"

	"dodo/store"
	"dodo/store/util/text"
)

func TestOnlyThoseWhoMayWriteSeeQuotedLogs(t *testing.T) {
	whole := "web crashed" + text.QuoteLog("token=abc\nbye")
	for role, want := range map[store.Role]string{
		"": "web crashed", store.Read: "web crashed", store.Write: whole, store.Admin: whole,
	} {
		if got := ForRole(role, whole); got != want {
			t.Errorf("the role %q sees %q", role, got)
		}
	}
}
