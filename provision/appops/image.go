package appops

import (
	"cmp"
	"context"
	"io"
	"regexp"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"dodo/apps"
	"dodo/deploy/fetch"
	"dodo/provision/appedit"
	"dodo/provision/appspec"
	"dodo/provision/authz"
	"dodo/provision/source"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/image"
	"dodo/store/repo"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// bringImage takes in the image of an upload, or copies one from a private registry, and puts it into the settings. A
// node's own pull would leave it there for any tenant who knows its name. The image stays until done is called.
func (s *Service) bringImage(
	ctx context.Context, actor *authz.Actor, req Request, settings *appedit.Settings, upload io.Reader,
) (done func(), err error) {
	nothing := func() {}
	if req.Target.Infra || upload == nil && settings.Image.Image+settings.Credentials == "" {
		return nothing, nil
	}
	env, err := actor.Env(req.Target.Text, store.Write)
	if err != nil {
		return nil, err
	}
	at := target.OfEnv(env)
	tree, err := s.Repos.Get(env.Name).At(env.Revision)
	if err != nil {
		return nil, err
	}
	// What else is wrong with the app is for the change to say.
	now := apps.Spec{Source: settings.Source}
	if file, err := appspec.ReadFile(tree, target.AppPath(at, req.App)); err == nil && settings.Source == "" {
		now = file.Spec
	} else if err := checkUploadWanted(at, tree, req.App, settings.Source, upload); err != nil {
		return nil, err
	}
	if !now.RunsImage() {
		return nothing, checkNoUpload(req.App, upload)
	}
	wanted := wantedImage(now, settings)
	if upload == nil && wanted.Credentials == "" {
		return nothing, nil
	}
	in, done := s.Images.BeginImport(ctx, env)
	var got image.Image
	if upload != nil {
		got, wanted.From, err = in.ReadArchive(upload)
		wanted = store.KeptImage{From: uploadName(wanted.From, req.App)}
	} else {
		got, err = s.copyImage(ctx, actor, at, tree, in, wanted)
	}
	if err != nil {
		done()
		return nil, err
	}
	wanted.Digest, wanted.Arch, wanted.Port = got.Digest, got.Arch, got.Port
	settings.Image.Image, settings.Image.Kept = "", &wanted
	return done, nil
}

// checkUploadWanted spares a user the upload of an image that is sure to be refused.
func checkUploadWanted(at target.Target, tree *repo.Tree, app, source string, upload io.Reader) error {
	exists := tree.Has(target.AppPath(at, app))
	switch {
	case upload == nil:
		return nil
	case source == "":
		return errs.NotFound.Errorf("%s has no app %q", at, text.Shorten(app, 60)).
			Hint("make it with: %s NAME --image -", at.Command("run"))
	case exists:
		return errs.Exists.Errorf("%s already has an app named %s", at, app).
			Hint("give it the new image with: %s %s --image -", at.Command("update"), app)
	}
	return apps.CheckName("app", app)
}

func checkNoUpload(app string, upload io.Reader) error {
	if upload == nil {
		return nil
	}
	return errs.Invalid.Errorf("%s comes from a chart, and takes no image", app).Hint("change its inputs with --set")
}

// wantedImage takes the credentials out of the settings, as they are not for a chart. An app keeps those that it has
// for as long as its images come from the same registry.
func wantedImage(now apps.Spec, settings *appedit.Settings) store.KeptImage {
	wanted := store.KeptImage{From: cmp.Or(settings.Image.Image, now.ImageName()), Credentials: settings.Credentials}
	settings.Credentials = ""
	registry := func(name string) string { return strings.Split(fetch.FullImageName(name), "/")[0] }
	switch {
	case wanted.Credentials == appedit.None:
		wanted.Credentials, settings.Image.Image = "", wanted.From
	case wanted.Credentials == "" && now.Image != nil && registry(now.Image.From) == registry(wanted.From):
		wanted.Credentials = now.Image.Credentials
	}
	return wanted
}

var imageName = regexp.MustCompile(`^[A-Za-z0-9][\w./:@-]{0,254}$`)

// uploadName is the archive's own name for its image, if that is one. An OCI archive often has only a tag.
func uploadName(given, app string) string {
	switch {
	case !imageName.MatchString(given):
		return app
	case !strings.ContainsAny(given, ":/"):
		return app + ":" + given
	}
	return given
}

func (s *Service) copyImage(
	ctx context.Context, actor *authz.Actor, at target.Env, tree *repo.Tree, in *image.Import, wanted store.KeptImage,
) (got image.Image, err error) {
	if wanted.From == "" {
		return got, errs.Invalid.Errorf("--credentials is for an image or for --git, and the app has neither")
	}
	login, err := source.ReadCredentials(s.Store, at, tree, wanted.Credentials)
	if err != nil {
		return got, err
	}
	req := fetch.Request{
		Source: wanted.From, Username: login.Username, Password: login.Password,
		Rule: fetch.Rule{Anywhere: actor.Whoami().Admin, Allowed: at.Record.Sources},
	}
	take := func(root ocispec.Descriptor, open func(ocispec.Descriptor) (io.ReadCloser, error)) error {
		got, err = in.Take(root, open)
		return err
	}
	err = fetch.Image(ctx, req, take)
	return got, source.ExplainFetch(at, wanted.From, login, err)
}
