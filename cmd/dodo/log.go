package main

import (
	"context"
	"log/slog"
	"os"

	"github.com/spf13/pflag"

	"dodo/store/util/errs"
)

type logFlags struct{ format, level string }

func (l *logFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&l.format, "log-format", "text", "text or json")
	flags.StringVar(&l.level, "log-level", "info", "debug, info, warn or error")
}

func (l *logFlags) apply() error {
	var level slog.Level
	if err := level.UnmarshalText([]byte(l.level)); err != nil {
		return errs.Invalid.Errorf("--log-level: %q is none of debug, info, warn and error", l.level)
	}
	options := &slog.HandlerOptions{Level: level}
	switch l.format {
	case "text":
		slog.SetDefault(slog.New(quietOIDC{slog.NewTextHandler(os.Stderr, options)}))
	case "json":
		slog.SetDefault(slog.New(quietOIDC{slog.NewJSONHandler(os.Stderr, options)}))
	default:
		return errs.Invalid.Errorf("--log-format: %q is neither text nor json", l.format)
	}
	return nil
}

// quietOIDC drops the OpenID library's warning about each bad request, which
// anybody can make. The caller gets the same words.
type quietOIDC struct{ slog.Handler }

func (h quietOIDC) Handle(ctx context.Context, r slog.Record) error {
	for attr := range r.Attrs {
		if attr.Key == "oidc_error" && r.Level < slog.LevelError {
			return nil
		}
	}
	return h.Handler.Handle(ctx, r)
}
