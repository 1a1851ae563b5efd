package workload

import (
	"cmp"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"dodo/store/util/errs"
)

// checkStarts gives up on a new pod whose program runs, and has not passed its check in time.
func (w *Waiter) checkStarts(ctx context.Context, warned warnings) error {
	if w.StartTimeout == 0 {
		return nil
	}
	pods, err := w.pods(ctx)
	if err != nil {
		return err
	}
	before := w.starting
	w.starting = map[types.UID]time.Time{}
	for _, s := range pods {
		p := s.Pod
		if w.oldPods[s.UID] || p.Ready || p.OfJob || s.DeletionTimestamp != nil || p.Restarts > 0 ||
			len(p.Containers) == 0 || !p.Containers[0].Running {
			continue
		}
		w.starting[s.UID] = cmp.Or(before[s.UID], time.Now())
		if time.Since(w.starting[s.UID]) < w.StartTimeout {
			continue
		}
		log := lastLines(ctx, w.conn.Admin.Core.Pods(s.Namespace), s.Name, p.Containers[0].Name, false, w.logLines())
		return errs.JobFailed.Errorf("pod %s has not passed its health check within %s. "+
			"It must listen on its port at 0.0.0.0; --start-timeout gives it longer, and --health another check. %s%s",
			s.Name, w.StartTimeout, cmp.Or(warned[s.UID], w.failedCheck, "It gave no answer"), log)
	}
	return nil
}
