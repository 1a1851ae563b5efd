// Package crashlogs keeps the end of the log of each container that has crashed, as Kubernetes deletes it with its pod.
// A log may hold secrets, so it is sealed.
package crashlogs

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"dodo/apps"
	"dodo/deploy/kube"
	"dodo/deploy/queue"
	"dodo/deploy/workload"
	"dodo/provision/background"
	"dodo/provision/clusters"
	"dodo/provision/target"
	"dodo/store"
)

const (
	keptLines = 200
	// keptCrashes is for one app. Each is the latest of one container.
	keptCrashes  = 3
	fetchTimeout = 10 * time.Second
)

// Crash is one container's.
type Crash struct {
	Pod       string             `json:"pod"`
	Process   string             `json:"process,omitempty"`
	Container string             `json:"container"`
	Time      time.Time          `json:"time"`
	Reason    string             `json:"reason"`
	Log       []workload.LogLine `json:"log"`
}

func sealedName(prefix string) string { return store.Key("crash-log", prefix) }

func nameOf(ref target.AppRef) string { return sealedName(store.Key(ref.Key(), "log")) }

// Forget deletes the logs of the apps whose keys start with a prefix, which ends in a slash.
func Forget(tx *store.Tx, prefix string) { tx.Shred(sealedName(prefix)) }

func read(tx *store.Tx, ref target.AppRef) (crashes []Crash) {
	sealed, _ := tx.Unseal(nameOf(ref))
	_ = json.Unmarshal(sealed, &crashes) // there may be none
	return crashes
}

// Of returns those of an app's crashes that fit, oldest first.
func Of(st *store.Store, ref target.AppRef, in workload.Target) (crashes []Crash, err error) {
	err = st.View(func(tx *store.Tx) error {
		crashes = slices.DeleteFunc(read(tx, ref), func(c Crash) bool {
			return !strings.HasPrefix(c.Pod, in.Pod) || cmp.Or(in.Container, c.Container) != c.Container ||
				in.Process != "" && in.Process != cmp.Or(c.Process, apps.WebProcess)
		})
		return nil
	})
	return crashes, err
}

// Show gives show the lines that are asked for.
func (c Crash) Show(opts workload.LogOptions, several bool, show func(workload.LogLine)) {
	lines := c.Log
	if opts.Tail >= 0 {
		lines = lines[max(len(lines)-opts.Tail, 0):]
	}
	for _, line := range lines {
		isWanted := !line.Time.Before(opts.Since)
		if line.Several = several; !opts.Timestamps {
			line.Time = time.Time{}
		}
		if isWanted {
			show(line)
		}
	}
}

// Keeper saves the logs.
type Keeper struct{ Store *store.Store }

// Watch follows one cluster's pods, until ctx ends.
func (k Keeper) Watch(ctx context.Context, c *clusters.Cluster) {
	if !background.Await(ctx, c.Ready()) {
		return
	}
	crashed := queue.New[*kube.Summary](ctx)
	c.Kube.Watches.OnCrash(crashed.Add)
	for {
		pod, shutDown := crashed.Get()
		if shutDown || ctx.Err() != nil {
			return
		}
		background.LogError(ctx, k.keep(ctx, c, pod))
		crashed.Done(pod)
	}
}

func (k Keeper) keep(ctx context.Context, c *clusters.Cluster, s *kube.Summary) error {
	var at target.Target = target.Infra{ClusterName: c.Name}
	if env, _, _ := store.Envs.Read(k.Store, s.Env); env.Cluster == c.Name {
		at = target.OfEnv(env)
	}
	ref, ns, pod := target.RefToApp(at, s.App), clusters.Namespace(at), s.Pod
	if _, isApp, err := store.Apps.Read(k.Store, ref.Key()); !isApp || pod.OfJob || ns.Name() != s.Namespace {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	log, err := c.Workloads.FailureLog(ctx, ns, *pod, keptLines)
	if err != nil || len(log) == 0 {
		return nil // it has gone already, or the restart brings another chance
	}
	crash := Crash{pod.Name, pod.Process, pod.LastFailure.Container, pod.LastFailure.Time, pod.LastFailure.Reason, log}
	return k.Store.Update(func(tx *store.Tx) error {
		if store.Apps.Has(tx, ref.Key()) {
			sealed, _ := json.Marshal(with(read(tx, ref), crash)) // it holds only strings and times
			tx.Seal(nameOf(ref), sealed)
		}
		return nil
	})
}

// with returns the latest crash of each container, oldest first.
func with(crashes []Crash, crash Crash) []Crash {
	i := slices.IndexFunc(crashes, func(c Crash) bool {
		return c.Process == crash.Process && c.Container == crash.Container
	})
	if i < 0 {
		crashes = append(crashes, crash)
	} else if !crash.Time.Before(crashes[i].Time) {
		crashes[i] = crash
	}
	slices.SortStableFunc(crashes, func(a, b Crash) int { return a.Time.Compare(b.Time) })
	return crashes[max(len(crashes)-keptCrashes, 0):]
}
