package source

import (
	"slices"
	"testing"

	"dodo/apps"
)

func TestNoSourceIsHiddenByOneBeforeIt(t *testing.T) {
	examples := map[Source]apps.Spec{
		repositorySource{}: {Source: "charts/web"},
		remoteSource{}:     {Source: "oci://example.org/web"},
		localPathSource{}:  {Source: "./web.tgz"},
		catalogSource{}:    {Source: "hello"},
	}
	for want, source := range sources {
		spec, ok := examples[source]
		if !ok {
			t.Fatalf("add an example for %T", source)
		}
		if got := slices.IndexFunc(sources, func(s Source) bool { return s.Matches(spec) }); got != want {
			t.Errorf("%s goes to %T, and not to %T", spec.Source, sources[got], source)
		}
	}
}
