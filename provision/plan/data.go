package plan

import (
	"context"
	"fmt"

	"dodo/provision/appdata"
	"dodo/provision/appspec"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
)

// checkDataState refuses a change to an app whose restore or purge is not through, unless it finishes that work or
// gives it up.
func (p *planning) checkDataState(name string, isRemoved bool) error {
	record, wanted := p.Apps[name], dataPlan(p.Intent, name)
	isChanging := target.IsChanging(p.Engine, p.Target, record)
	switch {
	case wanted == store.PurgeData || wanted == store.GiveUpDataChange:
		return nil
	case record.DataState() == store.DataPurging && isChanging:
		return nil // its steps wait behind the purge, and are refused if that fails
	case record.DataState() == store.DataPurging:
		return appdata.UnfinishedError(p.Target, record)
	case wanted == store.RestoreData:
		return nil
	case isRemoved && !record.DataAllows(store.DataKeep):
		return fmt.Errorf("%s cannot be removed with its data kept: %w", name, appdata.MissingError(p.Target, record))
	case record.DataAllows(store.DataChange):
		return nil
	case isChanging:
		return errs.Conflict.Errorf("%s is being restored", name).
			Hint("wait for that, or cancel it with: ssh dodo job cancel %s", record.Job).
			PageHint("wait for that")
	}
	return appdata.UnfinishedError(p.Target, record)
}

// checkData refuses a revision that does not go with the data that the app has, or has left.
func (p *planning) checkData(ctx context.Context, a *appspec.App) error {
	if err := p.checkDataState(a.Name, false); err != nil {
		return err
	}
	intent := forApp(p.Intent, a.Name)
	if is[Restore](intent) || p.Apps[a.Name].DataState() == store.DataPurging {
		return nil // that data is about to go
	}
	if err := p.Data.CheckFormat(p.Snapshot, a); err != nil {
		return err
	}
	if is[ReuseData](intent) {
		return nil
	}
	return p.Data.CheckSuccessor(ctx, p.Snapshot, a)
}
