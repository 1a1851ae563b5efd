// Package usage tells what each app uses: memory, CPU, disk, requests and restarts. It measures only when it is asked.
package usage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"dodo/deploy/ingress"
	"dodo/deploy/kube"
	"dodo/deploy/meter"
	"dodo/provision/authz"
	"dodo/provision/background"
	"dodo/provision/clusters"
	"dodo/provision/sleep"
	"dodo/provision/target"
	"dodo/store"
)

const (
	// A command has volumes measured again after topLife, and waits topPatience for that.
	topLife, topPatience = 10 * time.Second, 15 * time.Second
	// idleLife is for those who ask again and again, as measuring reads every folder of a volume.
	idleLife = time.Hour
)

// Service gathers the figures.
type Service struct {
	Store      *store.Store
	Clusters   *clusters.Registry
	Sleep      *sleep.Service
	Background *background.Group

	mu sync.Mutex
	// measuring has the latest try for each environment, by its ID.
	measuring map[string]*measuring
	slots     background.Slots
}

// Figures are an app's, or the sums of several.
type Figures struct {
	// Memory is in bytes, and CPU in cores.
	Memory int64   `json:"memory"`
	CPU    float64 `json:"cpu"`
	// Disk is what the volumes hold, and DiskSize their size, in bytes.
	Disk     int64 `json:"disk"`
	DiskSize int64 `json:"diskSize"`
	// Requests counts those since Traefik's start or, for a private app, since dodo's.
	Requests int64 `json:"requests"`
	// Restarts are those of the pods that are there now.
	Restarts int `json:"restarts"`
	Pods     int `json:"pods"`
}

func (f *Figures) add(other Figures) {
	f.Memory, f.CPU, f.Requests = f.Memory+other.Memory, f.CPU+other.CPU, f.Requests+other.Requests
	f.Disk, f.DiskSize = f.Disk+other.Disk, f.DiskSize+other.DiskSize
	f.Restarts, f.Pods = f.Restarts+other.Restarts, f.Pods+other.Pods
}

// App is what one uses.
type App struct {
	Name string `json:"name"`
	Figures
}

// Env is what an environment's apps use, each and together.
type Env struct {
	Name string `json:"name"`
	Figures
	Apps []App `json:"apps"`
	// Measured is when its volumes were.
	Measured time.Time `json:"measured,omitzero"`
	// Missing says which figures are zero or old only because they could not be had.
	Missing []string `json:"missing,omitempty"`
}

// Top returns the figures of an environment or, with no name, of all that the actor may read. With fresh, it waits a
// moment for volumes to be measured.
func (s *Service) Top(ctx context.Context, actor *authz.Actor, name string, fresh bool) ([]Env, error) {
	var envs []store.Env
	err := s.Store.View(func(tx *store.Tx) (err error) {
		envs, err = actor.ReadableEnvs(tx, name)
		return err
	})
	if err != nil {
		return nil, err
	}
	if !fresh {
		return s.Gather(ctx, envs)
	}
	life := topLife
	if name == "" {
		life = idleLife
	}
	var ends []<-chan struct{}
	for _, env := range envs {
		ends = append(ends, s.Measure(env, life))
	}
	waiting, cancel := context.WithTimeout(ctx, topPatience)
	defer cancel()
	for _, end := range ends {
		background.Await(waiting, end)
	}
	return s.Gather(ctx, envs)
}

// reading is what one cluster has told.
type reading struct {
	cluster  *clusters.Cluster
	stats    meter.Stats
	requests ingress.Requests
	missing  []string
}

func (s *Service) read(ctx context.Context, c *clusters.Cluster) (r reading) {
	r.cluster = c
	if err := s.Clusters.CheckReady(c.Name); !c.IsUsable() {
		return reading{missing: []string{fmt.Sprint("all but the disk, as ", cmp.Or(c.Kube.Unreachable(), err))}}
	}
	var statsErr, requestsErr error
	var both sync.WaitGroup
	both.Go(func() { r.stats, statsErr = c.Meter.Stats(ctx) })
	both.Go(func() { r.requests, requestsErr = c.Ingress.Requests(ctx) })
	both.Wait()
	if statsErr != nil {
		r.missing = append(r.missing, "memory and CPU, as "+statsErr.Error())
	}
	if requestsErr != nil {
		r.missing = append(r.missing, "requests, as "+requestsErr.Error())
	}
	return r
}

// readTimeout keeps a scrape within the ten seconds that Prometheus gives it.
const readTimeout = 5 * time.Second

// Gather returns the figures of some environments, with the volumes as they were last measured.
func (s *Service) Gather(ctx context.Context, envs []store.Env) (list []Env, err error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	asked := slices.DeleteFunc(s.Clusters.All(), func(c *clusters.Cluster) bool {
		return !slices.ContainsFunc(envs, func(env store.Env) bool { return env.Cluster == c.Name })
	})
	readings := make([]reading, len(asked))
	background.Parallel(len(asked), func(i int) { readings[i] = s.read(ctx, asked[i]) })
	for _, env := range envs {
		var r reading
		if i := slices.IndexFunc(asked, func(c *clusters.Cluster) bool { return c.Name == env.Cluster }); i >= 0 {
			r = readings[i]
		}
		s.Measure(env, idleLife)
		figures, err := s.gatherEnv(ctx, env, r)
		if err != nil {
			return nil, err
		}
		list = append(list, figures)
	}
	return list, nil
}

func (s *Service) gatherEnv(ctx context.Context, env store.Env, r reading) (Env, error) {
	at, ns := target.OfEnv(env), clusters.EnvNamespace(env)
	records, recordsErr := target.ReadApps(s.Store, at)
	measured, _, err := store.Volumes.Read(s.Store, env.ID)
	all := Env{Name: env.Name, Apps: []App{}, Measured: measured.Time, Missing: slices.Clone(r.missing)}
	if why := s.whyNotMeasured(env); why != "" {
		all.Missing = append(all.Missing, "the disk, as "+why)
	}
	for _, record := range records {
		app := App{Name: record.Name}
		app.Requests = r.requests.Of(ns, record.Routes, record.Release)
		if record.Applied.Access.Private {
			app.Requests = s.Sleep.Visits(target.RefToApp(at, record.Name))
		}
		for _, v := range measured.Volumes {
			if v.App == record.Name {
				app.add(Figures{Disk: v.Used, DiskSize: v.Size})
			}
		}
		if r.cluster != nil {
			pods, _ := r.cluster.Workloads.Pods(ctx, ns, record.Name) // Missing tells of a cluster that is silent
			for _, pod := range slices.DeleteFunc(pods, func(p kube.Pod) bool { return p.Finished }) {
				used := r.stats.Pods[ns.Name()+"/"+pod.Name]
				app.add(Figures{Memory: used.Memory, CPU: used.CPU, Restarts: pod.Restarts, Pods: 1})
			}
		}
		all.Apps = append(all.Apps, app)
		all.add(app.Figures)
	}
	return all, errors.Join(recordsErr, err)
}
