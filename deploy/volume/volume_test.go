package volume

import (
	"testing"

	"dodo/deploy/internal/deploytest"
)

func TestCheckShrink(t *testing.T) {
	running := deploytest.Manifest(t, deploytest.StatefulSet(1, "", deploytest.Requesting("2Gi")))
	causes := map[string]string{"2048Mi": "", "3Gi": "", "2G": "data-db-0 cannot shrink from 2Gi to 2G"}
	for size, cause := range causes {
		m := deploytest.Manifest(t, deploytest.StatefulSet(2, "", deploytest.Requesting(size)))
		deploytest.WantRefusal(t, size, CheckShrink(m, running), cause)
	}
}

func TestARestoredVolumeFindsItsClaim(t *testing.T) {
	m := deploytest.Manifest(t, deploytest.StatefulSet(2, "", ""))
	for _, c := range []struct {
		from, name string
		position   int
		want       string
	}{
		{"app", "data-db-1", 0, "data-db-1"},
		{"other", "data-other-1", 1, "data-db-1"},
		{"app", "dropped", -1, "dropped"},
		{"other", "dropped", -1, "app--dropped"},
		{"other", "data-other-2", 2, "app--data-other-2"},
	} {
		claim, err := claimFor(m, "app", c.from, Volume{Name: c.name, Size: "1Gi", Position: c.position})
		if err != nil || claim.GetName() != c.want {
			t.Errorf("%+v: got %v, %v", c, claim, err)
		}
	}
}
