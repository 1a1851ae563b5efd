package guard

import (
	"log/slog"
	"strings"
	"testing"

	"dodo/store/util/errs"
)

func TestAPanicIsLoggedAndKeptFromTheUser(t *testing.T) {
	var log strings.Builder
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	err := func() (err error) {
		defer Catch(&err, "env", "home")
		panic("a bug")
	}()
	if errs.CodeOf(err) != errs.Internal || strings.Contains(err.Error(), "a bug") {
		t.Errorf("got %v", err)
	}
	if !strings.Contains(log.String(), `env=home value="a bug"`) {
		t.Errorf("the log has %q", &log)
	}
}
