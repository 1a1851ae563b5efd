package main

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"dodo/store"
	"dodo/store/util/errs"
)

// readVariables gives each flag that was left out the value of its variable.
func readVariables(flags *pflag.FlagSet) error {
	var problems []error
	flags.VisitAll(func(f *pflag.Flag) {
		name := "DODO_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		value := os.Getenv(name)
		if value == "" || f.Changed {
			return
		}
		if err := flags.Set(f.Name, value); err != nil {
			problems = append(problems, errs.Usage.Errorf("%s: %w", name, err))
		}
	})
	return errors.Join(problems...)
}

// dataFlags say where the state is.
type dataFlags struct{ dir, masterKey string }

func addDataFlag(flags *pflag.FlagSet, dir *string) {
	home, _ := os.UserHomeDir() // with none, the folder is relative
	base := cmp.Or(os.Getenv("XDG_DATA_HOME"), filepath.Join(home, ".local", "share"))
	flags.StringVar(dir, "data", filepath.Join(base, "dodo"), "the `folder` that holds all state")
}

func (d *dataFlags) add(flags *pflag.FlagSet) {
	addDataFlag(flags, &d.dir)
	flags.StringVar(&d.masterKey, "master-key", "",
		"the `file` whose key seals all secrets; made if the data folder is new "+
			"(default: master.key in the data folder)")
}

func (d *dataFlags) open() (*store.Store, error) { return store.Open(d.dir, d.masterKey) }
