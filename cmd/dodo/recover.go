package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"dodo/provision/people"
	"dodo/store"
	"dodo/store/util/errs"
)

func recoverCommand() *cobra.Command {
	var data dataFlags
	var keyFile string
	cmd := command("recover", "Let a new key in as the user admin, when the admins' keys are lost", func() error {
		return recoverAdmin(data, keyFile)
	})
	data.add(cmd.Flags())
	cmd.Flags().StringVar(&keyFile, "admin-key", "", "a `file` with the new public key")
	_ = cmd.MarkFlagRequired("admin-key") // the flag exists
	return cmd
}

func recoverAdmin(data dataFlags, keyFile string) error {
	if !store.Exists(data.dir) {
		return errs.NotFound.Errorf("%s is no dodo data folder", data.dir).Hint("name the server's with --data")
	}
	st, err := data.open()
	if errors.Is(err, store.ErrInUse) {
		return leaveKeysForServer(data.dir, keyFile)
	}
	if err != nil {
		return err
	}
	err = addAdminKeys(st, keyFile)
	return errors.Join(err, st.Close())
}

// leaveKeysForServer hands the keys to a running server, as that holds the store.
func leaveKeysForServer(dir, keyFile string) error {
	keys, err := os.ReadFile(keyFile)
	if err != nil {
		return errs.Invalid.Errorf("%s: %w", keyFile, err)
	}
	if err := people.LeaveAdminKeys(dir, keys); err != nil {
		return fmt.Errorf("%s: %w", keyFile, err)
	}
	fmt.Println("The running server takes the key at its next connection. Try it with: ssh dodo whoami")
	return nil
}
