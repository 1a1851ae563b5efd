package fetch

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry/remote"

	"dodo/store/util/errs"
)

// imageTimeout allows for a large image on a slow line.
const imageTimeout = time.Hour

// FullImageName adds what Docker takes for granted: its own registry, and the folder of its official images.
func FullImageName(image string) string {
	host, _, hasFolder := strings.Cut(image, "/")
	switch {
	case !hasFolder:
		return "docker.io/library/" + image
	case !strings.ContainsAny(host, ".:") && host != "localhost":
		return "docker.io/" + image
	}
	return image
}

// TakeImage copies an image, given the descriptor of its manifest or index, and the way to its parts.
type TakeImage func(root ocispec.Descriptor, open func(ocispec.Descriptor) (io.ReadCloser, error)) error

// Image has take copy the image that the request's Source names.
func Image(ctx context.Context, req Request, take TakeImage) error {
	ctx, cancel := context.WithTimeoutCause(ctx, imageTimeout, errs.Unavailable.Errorf("it took over %s", imageTimeout))
	defer cancel()
	repo, err := remote.NewRepository(FullImageName(req.Source))
	if err != nil {
		return errs.Invalid.Errorf("that is no image's name").Hint("write it like ghcr.io/acme/notes:2")
	}
	transport := req.Rule.transport()
	defer transport.CloseIdleConnections()
	client := &http.Client{Transport: transport, CheckRedirect: keepCredentialsHome}
	err = askRegistry(repo, client, req, func() error {
		root, err := repo.Resolve(ctx, repo.Reference.ReferenceOrDefault())
		if err != nil {
			return err
		}
		return take(root, func(part ocispec.Descriptor) (io.ReadCloser, error) { return repo.Fetch(ctx, part) })
	})
	if forbidden, ok := errors.AsType[*ForbiddenError](err); ok {
		return forbidden
	}
	if errors.Is(err, errdef.ErrNotFound) {
		return errs.NotFound.Errorf("the registry has no such image or tag").Hint("check its name")
	}
	return err
}
