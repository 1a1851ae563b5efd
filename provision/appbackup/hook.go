package appbackup

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"dodo/apps"
	"dodo/deploy/kube"
	"dodo/deploy/manifest"
	"dodo/deploy/oneoff"
	"dodo/deploy/workload"
	"dodo/provision/appspec"
	"dodo/provision/redact"
	"dodo/provision/release"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// hookScript has a pipe fail with any of its commands, where the shell can. A dump that is cut off must not look whole.
const hookScript = "(set -o pipefail) 2>/dev/null && set -o pipefail\n"

func hookCommand(script string, complaint *text.Head) workload.Command {
	return workload.Command{Args: []string{"sh", "-ec", hookScript + script}, Stderr: complaint}
}

func hookError(what string, code int, complaint text.Head, hide redact.Redactor) error {
	if code == 0 {
		return nil
	}
	return errs.JobFailed.Errorf("the command that %s has ended with code %d%s",
		what, code, text.QuoteLog(hide.Text(strings.TrimSpace(string(complaint)))))
}

// usableHook returns an app's hook, or nil if it has none or no pod to run it in. Its files are then copied.
func (s *Service) usableHook(ctx context.Context, r running, spec *appspec.App) (*apps.Hook, error) {
	hook := s.Loader.HookOf(spec)
	if hook.Dump == "" {
		return nil, nil
	}
	if spec.Chart.Compose != nil && len(r.Record.Applied.Processes) > 0 {
		hook.Service = cmp.Or(hook.Service, r.Record.Applied.Processes[0].Name)
	}
	pods, err := r.cluster.Workloads.Pods(ctx, r.Namespace(), r.Ref.App)
	if err != nil || !slices.ContainsFunc(pods, func(p kube.Pod) bool { return p.Ready && !p.OfJob }) {
		return nil, err
	}
	return &hook, nil
}

// replacedBy returns the claims, and the folders within claims, that a hook's dump stands for.
func replacedBy(hook apps.Hook, deployed *manifest.Manifest) (replaced []oneoff.Mount, err error) {
	mounts, err := oneoff.Mounts(oneoff.Request{Release: deployed, Process: hook.Service})
	if errors.Is(err, oneoff.ErrNoWorkload) {
		return nil, errs.Invalid.Errorf("its backup hook names no service or process that it has").
			Hint("name one with --backup-service")
	}
	if err != nil {
		return nil, err
	}
	for _, at := range hook.Replaces {
		mount, ok := mounts[path.Clean(at)]
		if !ok {
			choices := append(slices.Sorted(maps.Keys(mounts)), "none")
			return nil, errs.Invalid.
				Errorf("its backup hook replaces %s, where it has no volume", text.Shorten(at, 80)).
				Hint("give --backup-replaces one of: %s", strings.Join(choices, ", "))
		}
		replaced = append(replaced, mount)
	}
	return replaced, nil
}

// loadDump has the app's own program fill the staged volumes. No client sees it half done, and the old data is still
// there if it fails.
func (s *Service) loadDump(ctx context.Context, r running, spec *appspec.App, in oneoff.StandIn, from origin) error {
	progress := release.Progress(r.run, spec.Hide)
	unreleased, err := s.Releases.Unreleased(ctx, r.cluster, r.Subject, spec, progress)
	if err != nil {
		return err
	}
	hook := from.describe().Hook
	in.Unreleased, in.Process, in.Patches = true, hook.Service, unreleased.Patches
	defer func() {
		ctx, cancel := cleanUpContext(ctx)
		defer cancel()
		_ = r.cluster.OneOffs.StopStandIn(ctx, in.Request) // or the next restore will
	}()
	starting, cancel := release.WithReadyTimeout(ctx, r.run)
	defer cancel()
	if err := r.cluster.OneOffs.StartStandIn(starting, in, progress); err != nil {
		return err
	}
	r.run.Await("loading the dump", false)
	err = from.readDump(ctx, func(dump io.Reader) error {
		var complaint text.Head
		command := hookCommand(hook.Load, &complaint)
		command.Stdin = dump
		code, err := r.cluster.OneOffs.ExecInStandIn(ctx, in, command)
		return errors.Join(err, hookError("loads the dump", code, complaint, spec.Hide))
	})
	if err != nil {
		return err
	}
	return r.cluster.OneOffs.StopStandIn(ctx, in.Request)
}
