package builds

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"
	"time"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sync/errgroup"

	"dodo/deploy/builder"
	"dodo/deploy/compose"
	"dodo/deploy/fetch"
	"dodo/deploy/helm"
	"dodo/provision/appspec"
	"dodo/provision/authz"
	"dodo/provision/change"
	"dodo/provision/clusters"
	"dodo/provision/jobs"
	"dodo/provision/plan"
	"dodo/provision/release"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/image"
	"dodo/store/util/errs"
	"dodo/store/util/guard"
)

// lookTimeout is short, as a release can do without what its images declare.
const lookTimeout = 5 * time.Second

// serviceImages is the work on those of one revision of a compose file.
type serviceImages struct {
	*Service
	run *task.Run
	at  target.Env
	app *appspec.App
	// subject has the app's record, and known are the images of its earlier revisions.
	subject release.Subject
	known   []store.ServiceImage
}

// PrepareServices is a release.ServicePreparer. It does nothing twice: an image is known by all that went into it.
func (s *Service) PrepareServices(
	ctx context.Context, run *task.Run, c *clusters.Cluster, app release.Subject, spec *appspec.App,
) error {
	at, _ := app.Target.(target.Env) // only an environment has compose files
	known, _, err := store.ServiceImages.Read(s.Store, app.Ref.Key())
	if err != nil {
		return err
	}
	preview, err := helm.Preview(ctx, s.Renderer, spec.Release(nil), helm.PreviewOptions{})
	if err != nil {
		return err
	}
	w := &serviceImages{Service: s, run: run, at: at, app: spec, subject: app, known: known}
	if err := w.record(w.lookAt(ctx, preview.Services)...); err != nil {
		return err
	}
	for _, service := range preview.Services {
		if service.Build == nil || spec.Stopped {
			continue
		}
		if err := w.build(ctx, c, service); err != nil {
			return errs.CodeOf(err).Errorf("%s: %w", service.Name, err)
		}
	}
	run.Note("")
	return nil
}

// latest returns the newest that fits.
func (w *serviceImages) latest(fits func(store.ServiceImage) bool) (store.ServiceImage, bool) {
	for _, known := range slices.Backward(w.known) {
		if fits(known) {
			return known, true
		}
	}
	return store.ServiceImage{}, false
}

// lookAt asks registries what the images that are not built declare.
func (w *serviceImages) lookAt(ctx context.Context, services []compose.Service) []store.ServiceImage {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	services = slices.DeleteFunc(slices.Clone(services), func(s compose.Service) bool { return s.Build != nil })
	found := make([]store.ServiceImage, len(services))
	var group errgroup.Group
	for i, service := range services {
		group.Go(func() error {
			defer guard.Catch(new(error))
			found[i] = w.lookAtOne(ctx, service)
			return nil
		})
	}
	_ = group.Wait() // none fails
	var unknown []string
	for _, one := range found {
		if one.From == "" {
			unknown = append(unknown, one.Service)
		}
	}
	if len(unknown) > 0 {
		w.run.Print("dodo cannot ask a registry about the image of " + strings.Join(unknown, ", ") +
			". If that keeps data in a VOLUME, see that the compose file mounts one there.")
	}
	return found
}

func (w *serviceImages) lookAtOne(ctx context.Context, service compose.Service) store.ServiceImage {
	// A name may hold a variable that is a secret.
	found := store.ServiceImage{Service: service.Name, From: store.Digest([]byte(service.Image))}
	if same, isKnown := w.latest(func(known store.ServiceImage) bool { return known.From == found.From }); isKnown {
		found.Config = same.Config
		return found
	}
	req := fetch.Request{Source: service.Image, Rule: fetch.Rule{Allowed: w.at.Record.Sources}}
	read := func(root ocispec.Descriptor, open func(ocispec.Descriptor) (io.ReadCloser, error)) (err error) {
		found.Config, err = image.ReadConfig(root, open)
		return err
	}
	err := fetch.Image(ctx, req, read)
	if err != nil {
		// A volume must not go because a registry is down.
		before, _ := w.latest(func(known store.ServiceImage) bool { return known.Service == service.Name })
		found.From, found.Config = "", before.Config
	}
	return found
}

func (w *serviceImages) build(ctx context.Context, c *clusters.Cluster, service compose.Service) error {
	b := service.Build
	same, isKnown := w.latest(func(known store.ServiceImage) bool { return known.From == b.Hash })
	if isKnown && !same.Rebuild && w.Images.Has(w.at.Record, same.Digest) {
		same.Service = service.Name
		return w.record(same)
	}
	w.run.Print("Building " + service.Name)
	context := w.app.Chart.Compose.Files.Below(b.Context)
	in, done := w.Images.BeginImport(ctx, w.at.Record)
	defer done()
	built, err := w.runBuilder(ctx, w.run, c, w.at, deploy{AppRef: w.subject.Ref}, builder.Request{
		App: w.app.Name + "." + service.Name, Dockerfile: b.Dockerfile, Target: b.Target, Args: b.Args,
		Secrets:   b.Secrets,
		NoCache:   b.NoCache || same.NoCache,
		WriteCode: func(to io.Writer) error { return context.WriteTar(to, "") },
		Print:     func(line string) { w.run.Print(w.app.Hide.Text(line)) },
	}, in)
	if err != nil {
		return err
	}
	return w.record(store.ServiceImage{
		Service: service.Name, From: b.Hash, Digest: built.Digest, Arch: built.Arch, Config: built.Config,
		Replaced: same.Digest,
	})
}

// record gives the revision some images, and forgets those of revisions that the app cannot go back to at once.
func (w *serviceImages) record(images ...store.ServiceImage) error {
	spec, app := w.app.Revision.SpecHash, w.subject.Record
	for _, one := range images {
		one.SpecHash = spec
		w.known = append(slices.DeleteFunc(w.known, func(known store.ServiceImage) bool {
			return known.SpecHash == spec && known.Service == one.Service
		}), one)
	}
	wanted := []string{spec, cmp.Or(app.Applied.SpecHash, app.Lost.SpecHash), app.Previous.SpecHash}
	kept := slices.DeleteFunc(slices.Clone(w.known), func(known store.ServiceImage) bool {
		return !slices.Contains(wanted, known.SpecHash)
	})
	return w.Store.Update(func(tx *store.Tx) error {
		store.ServiceImages.Put(tx, w.subject.Ref.Key(), kept)
		return nil
	})
}

// rebuildServices releases a compose file again, with new builds of its images.
func (s *Service) rebuildServices(ctx context.Context, actor *authz.Actor, req Rebuild) (jobs.Job, error) {
	edit := func(draft *change.Draft) error {
		if !draft.Apps[req.App].Desired.BuildsServices || req.Preview != "" {
			return errs.Conflict.Errorf("%s is a compose file that builds nothing, and has no previews", req.App).
				Hint("to take a newer image, change its tag in the file")
		}
		draft.Message, draft.Intent = "Rebuild "+req.App, plan.Redo{App: req.App}
		draft.Extra.Record = func(tx *store.Tx) error {
			store.ServiceImages.Edit(tx, draft.Target.Ref().AppKey(req.App), func(known *[]store.ServiceImage) {
				for i, one := range *known {
					(*known)[i].Rebuild, (*known)[i].NoCache = one.Digest != "", req.NoCache
				}
			})
			return nil
		}
		return nil
	}
	return s.Changes.Apply(ctx, actor, change.Command{Target: req.Target, Options: req.Options, Edit: edit})
}
