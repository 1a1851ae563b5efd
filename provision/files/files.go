// Package files gives sftp, scp and rsync the volumes of apps, as one tree: ENV/APP/VOLUME, and ENV/NAME for a shared
// volume. It also lists those volumes.
package files

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"dodo/apps"
	"dodo/deploy/helm"
	"dodo/deploy/manifest"
	"dodo/deploy/transfer"
	"dodo/deploy/volume"
	"dodo/deploy/workload"
	"dodo/provision/authz"
	"dodo/provision/clusters"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
)

// DefaultImage has the programs that run on a volume.
const DefaultImage = transfer.DefaultImage

// Service has the operations.
type Service struct {
	Store    *store.Store
	Clusters *clusters.Registry
	Image    string
}

// Volume is one of an environment's.
type Volume struct {
	// Path is where sftp finds it.
	Path string `json:"path"`
	App  string `json:"app"`
	Size string `json:"size"`
	// Shared means that it is an app of its own, which those in MountedBy mount.
	Shared    bool     `json:"shared"`
	MountedBy []string `json:"mountedBy"`

	claim string
}

// List returns the volumes of an environment's apps, in order of path.
func (s *Service) List(ctx context.Context, actor *authz.Actor, envName string) ([]Volume, error) {
	env, err := actor.Env(envName, store.Read)
	if err != nil {
		return nil, err
	}
	return s.volumesOf(ctx, target.OfEnv(env))
}

func (s *Service) volumesOf(ctx context.Context, at target.Env) (list []Volume, err error) {
	var claims []volume.Claim
	err = s.Clusters.WithPods(ctx, at, func(ctx context.Context, c *clusters.Cluster) error {
		claims, err = c.Volumes.Claims(ctx, clusters.Namespace(at))
		return err
	})
	if err != nil && !errors.Is(err, workload.ErrNoPods) {
		return nil, err
	}
	list = []Volume{}
	err = s.Store.View(func(tx *store.Tx) error {
		records := map[string]store.App{}
		for _, record := range target.Apps(tx, at) {
			records[record.Name] = record
		}
		for _, claim := range claims {
			// What a removed app has kept is not to be changed until it is installed again.
			if record := records[claim.App]; record.Desired.Hash != "" {
				list = append(list, describe(at, claim, claims, records))
			}
		}
		return nil
	})
	slices.SortFunc(list, func(a, b Volume) int { return cmp.Compare(a.Path, b.Path) })
	return list, err
}

func describe(at target.Env, claim volume.Claim, all []volume.Claim, records map[string]store.App) Volume {
	v := Volume{
		Path: at.Record.Name + "/" + claim.App, App: claim.App, Size: claim.Size, MountedBy: []string{},
		Shared: records[claim.App].Desired.Source == apps.VolumeChart, claim: claim.Name,
	}
	for name, other := range records {
		if v.Shared && slices.Contains(other.Desired.Mounts, claim.App) {
			v.MountedBy = append(v.MountedBy, name)
		}
	}
	slices.Sort(v.MountedBy)
	isNamesake := func(other volume.Claim) bool {
		return other != claim && other.App == claim.App && shortName(other) == shortName(claim)
	}
	switch {
	case v.Shared:
	case slices.ContainsFunc(all, isNamesake):
		v.Path += "/" + claim.Name
	default:
		v.Path += "/" + shortName(claim)
	}
	return v
}

// shortName is a claim's without that of its app.
func shortName(claim volume.Claim) string {
	if claim.Name == claim.App {
		return "data"
	}
	if rest, found := strings.CutPrefix(claim.Name, claim.App+"-"); found {
		return strings.TrimPrefix(rest, "-")
	}
	return claim.Name
}

// run runs a program on a volume, for an actor who may write to its environment.
func (s *Service) run(
	ctx context.Context, actor *authz.Actor, v Volume, program transfer.Program, note func(string),
) (code int, err error) {
	envName, _, _ := strings.Cut(v.Path, "/")
	at, record, err := actor.App(target.EnvNamed(envName), v.App, store.Write)
	if err != nil {
		return 0, err
	}
	if !record.DataAllows(store.DataRun) || !record.DataAllows(store.DataChange) {
		return 0, errs.Conflict.Errorf("the files of %s are being restored or deleted, or are not whole", v.App).
			Hint("see what to do with: %s %s", at.Command("status"), v.App)
	}
	if env, ok := at.(target.Env); ok {
		actor.RelyOnPods(env.Record)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if ctx, err = s.Clusters.UntilMoved(ctx, actor, at); err != nil {
		return 0, err
	}
	actor.Describe(actor.Caller().Command, v.Path)
	if err := actor.Record(); err != nil {
		return 0, err
	}
	said := ""
	progress := func(news string, stuck bool) {
		if stuck && news != said {
			said = news
			note("the pod for " + v.Path + " is not there yet: " + news)
		}
	}
	err = s.Clusters.WithPods(ctx, at, func(ctx context.Context, c *clusters.Cluster) error {
		release, err := c.Helm.Serving(ctx, clusters.Namespace(at), v.App)
		if errors.Is(err, helm.ErrNotDeployed) {
			release, err = manifest.New(clusters.Namespace(at), nil), nil // files may be what it lacks to start
		}
		if err != nil {
			return err
		}
		held := transfer.Volume{
			App: v.App, Claim: v.claim, Release: release, Image: s.Image, Server: s.Clusters.ServerID,
		}
		code, err = c.Transfers.Run(ctx, held, program, progress)
		return err
	})
	if err != nil && ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	return code, err
}
