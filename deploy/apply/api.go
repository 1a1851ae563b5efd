package apply

import (
	"dodo/deploy/internal/unsplit"
)

// Set is objects that are applied, compared and repaired together. Its methods
// take what the last Apply or Repair returned, and return the same anew.
type Set = unsplit.Set

// Drift is how one object differs from what dodo applied.
type Drift = unsplit.Drift

// FieldChange is one field that is not as it should be. The values are JSON,
// and empty where the field is absent.
type FieldChange = unsplit.FieldChange
