package fetch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/Masterminds/semver/v3"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"dodo/store/util/errs"
)

const (
	chartLayer  = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
	maxManifest = 1 << 20
	maxTags     = 50000
)

// fromRegistry does not use Helm's client, which would offer a tenant's
// registry the credentials in this machine's Docker configuration.
func fromRegistry(ctx context.Context, client *http.Client, req Request) ([]byte, error) {
	repo, err := remote.NewRepository(strings.TrimPrefix(req.Source, "oci://"))
	if err != nil {
		return nil, errs.Invalid.Errorf("that is no chart's address").
			Hint("write it like oci://registry.example.org/charts/app")
	}
	var archive []byte
	err = askRegistry(repo, client, req, func() (err error) {
		archive, err = pull(ctx, repo, req)
		return err
	})
	if errors.Is(err, errdef.ErrNotFound) {
		return nil, errs.NotFound.Errorf("the registry has no such chart or version").
			Hint("check the address and --version")
	}
	return archive, err
}

// askRegistry signs in to a repository for ask, and makes sense of its refusals.
func askRegistry(repo *remote.Repository, client *http.Client, req Request, ask func() error) error {
	credential := auth.Credential{Username: req.Username, Password: req.Password}
	repo.Client = &auth.Client{
		Client: client, Cache: auth.NewCache(),
		Credential: auth.StaticCredential(repo.Reference.Registry, credential),
	}
	err := ask()
	// Only a source that an admin vouches for may do without TLS.
	host := repo.Reference.Registry
	if errors.Is(err, http.ErrSchemeMismatch) && req.Rule.trusts(host) {
		repo.PlainHTTP = true
		err = ask()
	}
	status := 0
	if refusal, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		status = refusal.StatusCode
	}
	switch {
	case errors.Is(err, auth.ErrBasicCredentialNotFound),
		status == http.StatusUnauthorized, status == http.StatusForbidden:
		return errCredentials
	case status == http.StatusNotFound:
		return errdef.ErrNotFound
	}
	return err
}

func pull(ctx context.Context, repo *remote.Repository, req Request) ([]byte, error) {
	reference, err := tag(ctx, repo, req.Version)
	if err != nil {
		return nil, err
	}
	_, body, err := repo.FetchReference(ctx, reference)
	if err != nil {
		return nil, err
	}
	defer func() { _ = body.Close() }()
	data, err := readAtMost(body, maxManifest)
	if err != nil {
		return nil, fmt.Errorf("read its manifest: %w", err)
	}
	var manifest ocispec.Manifest
	if err := json.Unmarshal(data, &manifest); err != nil {
		return nil, fmt.Errorf("read its manifest: %w", err)
	}
	for _, layer := range manifest.Layers {
		if layer.MediaType == chartLayer && layer.Size <= int64(req.MaxSize) {
			return content.FetchAll(ctx, repo, layer) // this verifies the digest
		}
	}
	return nil, errs.Invalid.Errorf("that is no Helm chart, or too large a one").
		Hint("an image is run with: ssh dodo app run")
}

// tag spells a version as Helm does in a registry, where + is not allowed.
func tag(ctx context.Context, repo *remote.Repository, version string) (string, error) {
	if repo.Reference.Reference != "" {
		return repo.Reference.Reference, nil
	}
	if _, err := semver.StrictNewVersion(version); err == nil {
		return strings.ReplaceAll(version, "+", "_"), nil
	}
	var versions []string
	err := repo.Tags(ctx, "", func(tags []string) error {
		for _, tag := range tags {
			versions = append(versions, strings.ReplaceAll(tag, "_", "+"))
		}
		if len(versions) > maxTags {
			return errs.Limit.Errorf("it has too many tags to choose from").Hint("give --version")
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	i, err := choose(versions, version)
	if err != nil {
		return "", err
	}
	return strings.ReplaceAll(versions[i], "+", "_"), nil
}
