package release

import (
	"context"
	"fmt"
	"strings"
	"time"

	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/errs"
)

const awaitNeedsStep task.Kind[needsArgs] = "infra.await-needs"

type needsArgs struct {
	target.Ref
	Apps []string `json:"apps"`
}

// AwaitNeedsTask waits for apps that another job installs.
func AwaitNeedsTask(at target.Target, needed []string) *task.Task {
	return awaitNeedsStep.Step("Wait for "+strings.Join(needed, " and "), needsArgs{at.Ref(), needed})
}

func (s *Steps) awaitNeeds(_ context.Context, _ *task.Run, args needsArgs) error {
	applied := s.infraApplied.NextOrAfter(time.Minute)
	for _, name := range args.Apps {
		record, _, err := store.Apps.Read(s.Store, args.AppKey(name))
		if err != nil {
			return err
		}
		if record.Applied.Hash != "" {
			continue
		}
		if s.Engine.Claimed(args.AppClaim(name)) {
			return task.Wait(fmt.Sprintf("%s is not ready yet; job %s installs it", name, record.Job), applied)
		}
		return errs.Conflict.Errorf("%s is not installed", name).
			Hint("see why with: ssh dodo infra status %s %s", args.Cluster, name)
	}
	return nil
}
