package links

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"dodo/apps"
	"dodo/deploy/kube"
	"dodo/deploy/workload"
	"dodo/provision/clusters"
	"dodo/provision/redact"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// scriptTimeout covers the wait for a server that is starting.
const scriptTimeout = 10 * time.Minute

// script picks one of a link's.
type script func(apps.Link) string

var (
	grant  script = func(l apps.Link) string { return l.Grant }
	revoke script = func(l apps.Link) string { return l.Revoke }
	drop   script = func(l apps.Link) string { return l.Drop }
)

var errNoServer = errors.New("is stopped or removed")

// run runs a script in a server's pod. The password goes by standard input, which no log has.
func (s *Service) run(ctx context.Context, c Client, server string, login apps.Login, which script) error {
	ctx, cancel := context.WithTimeoutCause(ctx, scriptTimeout,
		errs.Unavailable.Errorf("%s has not answered within %s", server, scriptTimeout))
	defer cancel()
	record, err := s.awaitServer(ctx, c, server)
	if err != nil {
		return err
	}
	spec, err := s.Loader.OpenRevision(ctx, c.Target, server, record.InForce())
	if err != nil {
		return err
	}
	link, err := s.Loader.LinkOf(spec)
	if err != nil {
		return err
	}
	unlock, err := s.turns.Lock(ctx, c.Target.Ref().AppKey(server))
	if err != nil {
		return err
	}
	defer unlock()
	var complaint text.Head
	shell := workload.Command{
		Args: []string{"sh", "-e"}, Stdin: strings.NewReader(login.Script(which(link))), Stderr: &complaint,
	}
	code, err := c.Cluster.Workloads.Exec(ctx, clusters.Namespace(c.Target), server, workload.Target{}, shell)
	if err != nil {
		return kube.TransientError{Err: fmt.Errorf("%s: %w", server, err)}
	}
	if code != 0 {
		var hide redact.Redactor
		hide.Add(login.Password)
		// The server may have been on its way down.
		return kube.TransientError{Err: fmt.Errorf("%s has refused, with exit code %d%s",
			server, code, text.QuoteLog(hide.Text(strings.TrimSpace(string(complaint))+"…")))}
	}
	return nil
}

// awaitServer returns a server's record once it has a pod that is ready.
func (s *Service) awaitServer(ctx context.Context, c Client, server string) (record store.App, err error) {
	err = c.Cluster.Kube.AwaitPods(ctx, clusters.Namespace(c.Target), server, func(pods []*kube.Summary) (bool, error) {
		record, _, err = store.Apps.Read(s.Store, c.Target.Ref().AppKey(server))
		status := c.Target.Command("status") + " " + server
		switch {
		case err != nil:
			return false, err
		case record.Desired.Hash == "" || record.Desired.Stopped ||
			!record.DataAllows(store.DataRun) && !s.isBusy(c, server):
			return false, errs.Conflict.Errorf("%s %w", server, errNoServer).Hint("see with: %s", status)
		case slices.ContainsFunc(pods, func(s *kube.Summary) bool { return s.Pod.Ready }):
			return true, nil
		case record.Applied.Hash == "" && !s.isBusy(c, server):
			return false, errs.Conflict.Errorf("%s is not running", server).Hint("see why with: %s", status)
		}
		c.Progress(server+" is not ready yet", !s.isBusy(c, server))
		return false, nil
	})
	return record, err
}

func (s *Service) isBusy(c Client, server string) bool {
	return target.IsBusy(s.Engine, c.Target, server)
}
