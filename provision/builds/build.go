package builds

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"dodo/apps"
	"dodo/apps/recipe"
	"dodo/deploy/builder"
	"dodo/deploy/tenancy"
	"dodo/provision/clusters"
	"dodo/provision/redact"
	"dodo/provision/release"
	"dodo/provision/secretfile"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/image"
	"dodo/store/repo"
	"dodo/store/util/errs"
)

// maxNamed is how many files an error names.
const maxNamed = 5

// inspect finds how a commit is built as the app of a name, and refuses one that cannot be.
func (a codeApp) inspect(ctx context.Context, name, commit string) (*repo.Files, recipe.Recipe, error) {
	files, err := a.code.Files(ctx, commit)
	if err != nil {
		return nil, recipe.Recipe{}, err
	}
	if err := checkWhole(files, a.Build.Dir); err != nil {
		return nil, recipe.Recipe{}, err
	}
	site := apps.Website{}
	if a.Websites != nil && len(*a.Websites) > 0 && name == a.name {
		site = (*a.Websites)[0]
	}
	address, _ := site.Address(name, a.at.Domains(), a.IsPrivate()) // it was checked when it was set
	values := a.ImageValues()
	found, err := recipe.Find(files, recipe.Options{
		Build: *a.Build, App: a.name, URL: store.Site{Host: address.Host, Path: address.Path}.URL(),
		HasCommand: len(values.Command) > 0 || values.Processes[apps.WebProcess].Command != "",
		HasLinks:   len(a.Links) > 0,
	})
	return files, found, err
}

// checkWhole refuses a folder of which git has only a reference to a part.
func checkWhole(files *repo.Files, dir string) error {
	pointers, err := files.LFSPointers()
	if err != nil {
		return err
	}
	within := func(paths []string) string {
		paths = slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
			return dir != "" && !store.IsBelow(path, dir) && !store.IsBelow(dir, path)
		})
		if len(paths) > maxNamed {
			paths = append(paths[:maxNamed], fmt.Sprintf("and %d more", len(paths)-maxNamed))
		}
		return strings.Join(paths, ", ")
	}
	if named := within(files.Submodules); named != "" {
		return errs.Invalid.Errorf("dodo does not fetch submodules, and the commit has %s", named).
			Hint("commit their files, as with `git rm --cached PATH && rm PATH/.git && git add PATH`")
	}
	if named := within(pointers); named != "" {
		return errs.Invalid.Errorf("dodo has no Git LFS, and the commit has only pointers for %s", named).
			Hint("commit the files themselves, as with: git lfs migrate export --include='*'")
	}
	return nil
}

// buildOf returns what the earlier steps of a job have left.
func (s *Service) buildOf(run *task.Run, d deploy) (store.Build, error) {
	build, _, err := store.Builds.Read(s.Store, d.Key())
	if build.Job != run.JobID {
		build = store.Build{Job: run.JobID, Commit: d.Commit}
	}
	return build, err
}

func (s *Service) record(d deploy, build store.Build) error {
	return s.Store.Update(func(tx *store.Tx) error {
		store.Builds.Put(tx, d.Key(), build)
		return nil
	})
}

var errForgotten = errs.Conflict.Errorf("the app was removed since this was built").Hint("push it again")

func (s *Service) build(ctx context.Context, run *task.Run, d deploy) error {
	a, err := s.subjectOf(d)
	if err != nil {
		return err
	}
	build, err := s.buildOf(run, d)
	if err != nil || build.Image.Digest != "" {
		return err
	}
	if build.Commit == "" {
		return errForgotten
	}
	if d.isPreview() && !slices.Contains(a.Build.PreviewsWith, apps.WithSecrets) {
		a.Build.Secrets = nil
	}
	files, found, err := a.inspect(ctx, d.App, build.Commit)
	if err != nil {
		return err
	}
	req, hide, err := s.request(a, files, found)
	if err != nil {
		return err
	}
	req.NoCache, req.Print = d.NoCache, func(line string) { run.Print(hide.Text(line)) }
	if s.Clusters.Get(a.at.Cluster()) == nil {
		return errNoCluster
	}
	return s.Clusters.RunStep(ctx, run, a.at.Cluster(), func(ctx context.Context, c *clusters.Cluster) error {
		run.Print(describe(build.Commit, found, a))
		in, done := s.Images.BeginImport(ctx, a.at.Record)
		defer done()
		built, err := s.runBuilder(ctx, run, c, a.at, d, req, in)
		if err != nil {
			return hide.Error(err)
		}
		build.Image = store.KeptImage{
			Digest: built.Digest, Arch: built.Arch, Commit: build.Commit, Procfile: found.Procfile,
		}
		if !found.IsWritten() {
			build.Image.Port = built.Port // a base image's own says nothing of the code
		}
		run.Note("")
		return s.record(d, build)
	})
}

var errNoCluster = errs.Unavailable.Errorf("code is built in a cluster, and there is none yet").
	Hint("a server admin adds one with: ssh dodo cluster add")

func describe(commit string, found recipe.Recipe, a codeApp) string {
	if !found.IsWritten() {
		return fmt.Sprintf("Building %s with %s", repo.Short(commit), found.Because)
	}
	return fmt.Sprintf("Building %s as %s, for its %s; see how with: %s %s",
		repo.Short(commit), found.Kind, found.Because, a.at.Command("dockerfile"), a.name)
}

func (s *Service) request(a codeApp, files *repo.Files, found recipe.Recipe) (builder.Request, redact.Redactor, error) {
	var hide redact.Redactor
	req := builder.Request{
		App: a.name, Dockerfile: found.Dockerfile, Ignore: found.Ignore,
		Args: a.Build.Args, Secrets: map[string]string{},
		WriteCode: func(w io.Writer) error { return files.WriteTar(w, a.Build.Dir) },
	}
	for id, name := range a.Build.Secrets {
		value, err := secretfile.ReadText(s.Store, a.at, a.tree, name)
		if err != nil {
			return req, nil, fmt.Errorf("the build secret %s: %w", id, err)
		}
		req.Secrets[id] = value
		hide.Add(value)
	}
	return req, hide, nil
}

func (s *Service) runBuilder(
	ctx context.Context, run *task.Run, c *clusters.Cluster, at target.Env, d deploy, req builder.Request,
	in *image.Import,
) (image.Image, error) {
	// The nodes' way to the image is made first, so that no build is wasted on a cluster that has none.
	if err := s.offerImages(ctx, run, c); err != nil {
		return image.Image{}, err
	}
	name, err := s.builderOf(d)
	if err != nil {
		return image.Image{}, err
	}
	quota, _ := tenancy.QuotaOf(at.Record.Quota) // it was checked when it was set
	b, err := c.Builders.Reserve(ctx, builder.Spec{
		Env: clusters.Namespace(at), Name: name, Quota: quota, Confinement: c.Confinement(at),
		Idle: s.BuilderIdle,
	}, run.Await)
	if err != nil {
		return image.Image{}, err
	}
	defer b.Release(ctx)
	run.Await("building", false)
	manifest, err := b.Build(ctx, req)
	if err != nil {
		return image.Image{}, err
	}
	run.Await("storing the image", false)
	return in.Take(manifest, func(blob ocispec.Descriptor) (io.ReadCloser, error) {
		return b.OpenBlob(ctx, req.App, blob), nil
	})
}

func (s *Service) offerImages(ctx context.Context, run *task.Run, c *clusters.Cluster) error {
	ctx, cancel := release.WithReadyTimeout(ctx, run)
	defer cancel()
	return s.Clusters.OfferImages(ctx, c, run.Await)
}
