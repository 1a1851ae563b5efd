package manifest

import (
	"dodo/deploy/internal/unsplit"
)

// Manifest is what a release would put in a cluster.
type Manifest = unsplit.Preview
