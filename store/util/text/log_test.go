package text

import "testing"

func TestTheMarkOfAQuotedLogIsTheOneInStoredJobs(t *testing.T) {
	if got := QuoteLog("one\ntwo"); got != "\n  | one\n  | two" {
		t.Errorf("got %q", got)
	}
}

func TestAQuotedLogComesOutWholeAndAlone(t *testing.T) {
	for _, log := range []string{"", "one", "one\ntwo", "one\n\nthree\n", "a\r\nb\rc", "  | a\n  | b", "\xff\n\xfe"} {
		message := "web crashed:" + QuoteLog(log) + "\ndb crashed:" + QuoteLog(log)
		if got := WithoutLogs(message); got != "web crashed:\ndb crashed:" {
			t.Errorf("the log %q leaves %q", log, got)
		}
	}
	const own = "write it as a | b,\n  or as c"
	if got := WithoutLogs(own); got != own {
		t.Errorf("a message with no log became %q", got)
	}
}
