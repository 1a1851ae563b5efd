package builder

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"dodo/deploy/kube"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// errBuilderGone has the build start again, in a new builder with the same cache.
var errBuilderGone = kube.TransientError{Err: errors.New("the builder has gone away")}

// UserNamespacesFix is what a node with Ubuntu 24.04 or later needs before it can build.
const UserNamespacesFix = "echo kernel.apparmor_restrict_unprivileged_userns=0 >/etc/sysctl.d/60-dodo-builds.conf " +
	"&& sysctl --system"

// RestrictsUserNamespaces reports whether AppArmor keeps a builder from running on this machine.
func RestrictsUserNamespaces() bool {
	setting, _ := os.ReadFile("/proc/sys/kernel/apparmor_restrict_unprivileged_userns") // only Ubuntu has it
	return strings.TrimSpace(string(setting)) == "1"
}

func (b *Builder) overLimit(what, limit string) error {
	if what != "time" {
		limit += ", or what the apps leave of the quota"
	}
	return errs.Limit.Errorf("the build has gone over its limit of %s, which is %s", what, limit).
		Hint("a server admin can raise it with: ssh dodo env set %s --build-%s AMOUNT", b.ns.Env, what)
}

// awaitContainers waits until both of the builder's containers have reached a state. It returns errBuilderGone if the
// pod goes first.
func (b *Builder) awaitContainers(ctx context.Context, reached func(kube.Container) bool) error {
	return b.conn.AwaitPods(ctx, b.ns, b.spec.label(), func(pods []*kube.Summary) (bool, error) {
		i := slices.IndexFunc(pods, func(s *kube.Summary) bool { return s.Name == b.pod })
		if i < 0 || pods[i].DeletionTimestamp != nil || pods[i].Pod.NodeLost {
			return false, errBuilderGone
		}
		b.seen = *pods[i].Pod
		lags := slices.ContainsFunc(b.seen.Containers, func(c kube.Container) bool { return !reached(c) })
		return b.seen.Finished || !lags, nil
	})
}

// whyEnded explains a builder that no longer answers.
func (b *Builder) whyEnded(ctx context.Context) error {
	const timeToEnd = 15 * time.Second
	waiting, cancel := context.WithTimeout(ctx, timeToEnd)
	defer cancel()
	// Whatever has been seen by then is all that there is to go by.
	_ = b.awaitContainers(waiting, func(c kube.Container) bool { return c.Ended != nil })
	if b.seen.State == "Evicted" {
		return b.overLimit("disk", "1Gi outside its cache")
	}
	for _, c := range slices.Backward(b.seen.Containers) {
		switch {
		case c.Ended == nil:
		case c.Name == watchdogContainer && c.Ended.ExitCode == diskFull:
			return errors.Join(b.overLimit("disk", b.spec.Quota.BuildDisk), b.dropCache(ctx))
		case c.Ended.Reason == "OOMKilled":
			return b.overLimit("memory", b.spec.Quota.BuildMemory)
		case c.Name == builderContainer && c.Ended.ExitCode == 1 &&
			!strings.Contains(c.Ended.Message, "running server"):
			return errs.Unavailable.Errorf("BuildKit cannot start on the node %s. If that runs Ubuntu 24.04 or later, "+
				"its operator must allow user namespaces, as root: %s%s",
				b.seen.Node, UserNamespacesFix, text.QuoteLog(strings.TrimSpace(c.Ended.Message)))
		}
	}
	if err := b.deleteJobs(ctx); err != nil {
		return err
	}
	return errBuilderGone
}
