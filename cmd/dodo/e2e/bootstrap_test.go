package e2e

import (
	"github.com/rogpeppe/go-internal/testscript"

	"dodo/store"
)

func init() { scriptCommands["outdate-bootstrap"] = outdateBootstrap }

// outdate-bootstrap CLUSTER makes a stopped dodo's record of a cluster that of the bootstrap's version before.
func outdateBootstrap(ts *testscript.TestScript, _ bool, args []string) {
	st, err := store.Open(ts.MkAbs("data"), "")
	ts.Check(err)
	defer func() { ts.Check(st.Close()) }()
	ts.Check(st.Update(func(tx *store.Tx) error {
		store.Clusters.Edit(tx, args[0], func(record *store.Cluster) { record.Bootstrap-- })
		return nil
	}))
}
