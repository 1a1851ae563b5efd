package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/pflag"

	"dodo/provision/backup"
	"dodo/provision/snapshots"
	"dodo/store/restic/storage"
	"dodo/store/util/archive"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// fromFlags name a backup of the server in a target.
type fromFlags struct {
	backup.From
	keyFile, credentialsFile string
}

func (f *fromFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.Location, "from", "", "in place of FILE, the `location` of a backup target")
	flags.StringVar(&f.ID, "backup", snapshots.Latest, "the `ID` of the server's backup there")
	flags.StringVar(&f.keyFile, "key", "",
		"the `file` with what ssh dodo backup key has printed (default: $RESTIC_PASSWORD, or it is asked for)")
	flags.StringVar(&f.credentialsFile, "credentials", "",
		"the `file` with the target's credentials (default: $AWS_ACCESS_KEY_ID and the like)")
	flags.StringVar(&f.Credentials.HostKey, "host-key", "", "the `fingerprint` that an SFTP server must show")
}

func (f *fromFlags) restore(dir string) (archive.Manifest, error) {
	if err := f.readSecrets(); err != nil {
		return archive.Manifest{}, err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return backup.RestoreFrom(ctx, f.From, dir)
}

func (f *fromFlags) readSecrets() error {
	at, err := storage.Parse(f.Location)
	if err != nil {
		return fmt.Errorf("--from: %w", err)
	}
	for name, field := range f.Credentials.Variables() {
		*field = cmp.Or(os.Getenv(name), *field)
	}
	var file []byte
	if f.credentialsFile != "" {
		file, err = os.ReadFile(f.credentialsFile)
	}
	if err == nil {
		err = f.Credentials.Read(at.Kind, file)
	}
	if err != nil {
		return errs.Invalid.Errorf("--credentials: %w", err)
	}
	var key []byte
	switch {
	case f.keyFile != "":
		key, err = os.ReadFile(f.keyFile)
	case f.Credentials.BackupKey != "":
		return nil
	default:
		key, err = askSecret("Key of the backups")
	}
	if err != nil {
		return errs.Invalid.Errorf("--key: %w", err).Hint("name the file with what `ssh dodo backup key` has printed")
	}
	typed, err := text.Decode(key)
	f.Credentials.BackupKey = strings.TrimSpace(typed)
	if err != nil || f.Credentials.BackupKey == "" || strings.ContainsAny(f.Credentials.BackupKey, "\r\n") {
		return errs.Invalid.Errorf("--key: the key is one line of text").Hint("leave nothing else in that file")
	}
	return nil
}
