package clusterops

import (
	"maps"
	"strings"
	"testing"

	"dodo/deploy/preflight"
	"dodo/store"
	"dodo/store/util/errs"
)

func TestACheckNamesAllProblemsAndWaivesOnlyStorage(t *testing.T) {
	unfit := preflight.Findings{Version: "v1.20.0", TooOld: true, Missing: []string{"list nodes"}, NoStorage: true}
	for _, c := range []struct {
		found              preflight.Findings
		needsNoStorage     bool
		problems, warnings int
	}{
		{preflight.Findings{}, false, 0, 0},
		{preflight.Findings{NoStorage: true}, true, 0, 1},
		{unfit, false, 3, 0},
		{unfit, true, 2, 1},
	} {
		var check Check
		check.judge(c.found, Candidate{NoStorage: c.needsNoStorage})
		err := check.Err()
		if len(check.Problems) != c.problems || len(check.Warnings) != c.warnings || (err == nil) != (c.problems == 0) {
			t.Fatalf("%+v gives %+v, %v", c, check, err)
		}
		if err == nil {
			continue
		}
		for _, reason := range []string{"its version is v1.20.0", "missing rights: list nodes", "no default storage"} {
			if errs.CodeOf(err) != errs.Unavailable || !strings.Contains(err.Error(), reason) {
				t.Errorf("want %q, got %v (%s)", reason, err, errs.CodeOf(err))
			}
		}
	}
}

func TestLabelsAreSetAndRemovedOnACopy(t *testing.T) {
	before := store.Cluster{Labels: map[string]string{"region": "eu", "disk": "ssd", "tier": "free"}}
	after, err := Settings{Labels: []string{"region=us", "disk-", "absent-"}}.applyTo(before)
	if want := map[string]string{"region": "us", "tier": "free"}; err != nil || !maps.Equal(after.Labels, want) {
		t.Errorf("got %v, %v", after.Labels, err)
	}
	if len(before.Labels) != 3 || before.Labels["region"] != "eu" {
		t.Errorf("the record itself became %v", before.Labels)
	}
}
