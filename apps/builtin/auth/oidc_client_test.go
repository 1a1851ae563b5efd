package auth

import (
	"slices"
	"testing"

	"dodo/store"
	"dodo/store/util/expect"
)

func TestAClientFollowsTheReleaseInForce(t *testing.T) {
	crewOnly, everybody, noClient := clientRevision("crew", "crew"), clientRevision("all"), store.Revision{Hash: "none"}
	both := []string{"https://crew", "https://all"}
	crew, all := both[:1], both[1:]
	for what, c := range map[string]struct {
		app       store.App
		admits    bool
		callbacks []string
	}{
		"first install":         {store.App{Desired: everybody}, true, all},
		"wider, under way":      {store.App{Applied: crewOnly, Desired: everybody}, false, both},
		"wider, failed":         {store.App{Applied: crewOnly, Desired: everybody, Error: "x"}, false, crew},
		"client gone, failed":   {store.App{Applied: everybody, Desired: noClient, Error: "x"}, true, all},
		"new client, under way": {store.App{Applied: noClient, Desired: everybody}, true, all},
	} {
		inStore(t, func(tx *store.Tx) {
			store.Apps.Put(tx, "home/tool", c.app)
			client, err := (&provider{env: home}).client(tx, "tool")
			expect.Must(t, err)
			admits := client.admits(Identity{})
			if admits != c.admits || !slices.Equal(client.RedirectURIs(), c.callbacks) {
				t.Errorf("%s: admits a member of no group: %v, at %v", what, admits, client.RedirectURIs())
			}
		})
	}
}
