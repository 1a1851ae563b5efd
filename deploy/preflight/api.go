package preflight

import (
	"context"
	"dodo/deploy/internal/unsplit"
	"dodo/deploy/kube"
)

// Findings are what dodo sees of a cluster before it writes to it.
type Findings = unsplit.Findings

// Inspect changes nothing.
func Inspect(ctx context.Context, conn *kube.Conn) (Findings, error) {
	return conn.Unsplit.Inspect(ctx)
}
