// Package appdata keeps an app from running on data that is not its own. Volumes outlast releases, and the app itself,
// so it checks that whatever runs on them next can read them, and explains the states of store.DataState to users.
package appdata

import (
	"cmp"

	"dodo/provision/secretfile"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/errs"
)

// MissingError explains why an app whose data is lost or partial does not run.
func MissingError(at target.Target, record store.App) error {
	cause, how := "its data is not in this cluster", "empty"
	if record.DataState() == store.DataPartial {
		cause, how = "a restore has replaced only part of its data", "as it is"
	}
	return errs.Conflict.Errorf("%s", cause).Hint("bring it with `%s %s < FILE`, or start it %s with `%s %[2]s`",
		at.Command("restore"), record.Name, how, at.Command("start"))
}

// UnfinishedError explains why an app whose purge or restore has failed takes no other change.
func UnfinishedError(at target.Target, record store.App) error {
	remove := at.Command("remove") + " " + record.Name
	if record.DataState() == store.DataPurging {
		return errs.Conflict.
			Errorf("the purge of %s did not finish, and its old data may be left without its passwords", record.Name).
			Hint("finish it with `%s --purge`, or keep what is left with `%[1]s`", remove)
	}
	giveUp := at.Command("rollback") + " " + record.Name
	if record.Applied.Hash == "" {
		giveUp = remove
	}
	return errs.Conflict.
		Errorf("the restore of %s did not finish, and its settings may not fit the old data", record.Name).
		Hint("finish it with `ssh dodo job retry %s`, or give it up with `%s`", record.Job, giveUp)
}

// CheckNoFailedPurge keeps a job from following a purge that has failed.
func CheckNoFailedPurge(at target.Target, record store.App, job string) error {
	if record.DataState() == store.DataPurging && task.IsEarlier(record.PurgeJob(), job) {
		return UnfinishedError(at, record)
	}
	return nil
}

// TakeBackSecrets gives a tree the secrets that a restore or purge took from an app before it failed.
func TakeBackSecrets(now target.Snapshot, tree *repo.Tree, name string) error {
	before, err := now.Repo.At(cmp.Or(now.Apps[name].SecretsCommit(), now.Head.Commit))
	if err != nil {
		return err
	}
	for _, secret := range secretfile.OwnedBy(before, name) {
		tree.Take(before, secretfile.Path(secret))
	}
	return nil
}
