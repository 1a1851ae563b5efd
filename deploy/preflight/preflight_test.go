package preflight

import (
	"testing"
)

func TestIsTooOld(t *testing.T) {
	versions := map[string]bool{
		"v1.29.9": true, "v1.30.0": false, "v1.30.2+k3s1": false, "v1.30.0-eks-1": false, "x": true,
	}
	for version, want := range versions {
		if got := isTooOld(version); got != want {
			t.Errorf("%s: got %v", version, got)
		}
	}
}
