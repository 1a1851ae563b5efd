package storage

import (
	"testing"
	"time"
)

func SetStallTimeout(t *testing.T, d time.Duration) {
	before := stallTimeout
	stallTimeout = d
	t.Cleanup(func() { stallTimeout = before })
}
