//go:build remake

package e2e

import "testing"

func init() { remake = true }

// TestRemake has the release make the fixtures again. testdata/release/remake runs it.
func TestRemake(t *testing.T) { runScripts(t, "testdata/release/fixtures.txtar") }
