package image

import (
	"encoding/json"
	"io"
	"maps"
	"slices"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"dodo/store"
	"dodo/store/util/errs"
)

// maxDeclared bounds each list of an image's configuration.
const maxDeclared = 50

// dockerConfig is the part of an image's configuration that Kubernetes passes over.
type dockerConfig struct {
	Config struct {
		Volumes, ExposedPorts map[string]struct{}
		Healthcheck           struct{ Test []string }
	}
}

func (d dockerConfig) declared() store.ImageConfig {
	few := func(list []string) []string {
		list = slices.DeleteFunc(list, func(item string) bool { return len(item) > 4096 })
		return list[:min(len(list), maxDeclared)]
	}
	return store.ImageConfig{
		Volumes: few(slices.Sorted(maps.Keys(d.Config.Volumes))),
		Ports:   few(slices.Sorted(maps.Keys(d.Config.ExposedPorts))),
		Check:   few(d.Config.Healthcheck.Test),
	}
}

// ReadConfig reads what an image declares, and fetches none of its layers.
func ReadConfig(root ocispec.Descriptor, fetch Fetch) (store.ImageConfig, error) {
	for range maxDepth {
		var doc document
		err := fetchJSON(root, fetch, &doc)
		if err == nil && len(doc.Manifests) == 0 {
			var config dockerConfig
			err := fetchJSON(doc.Config, fetch, &config)
			return config.declared(), err
		}
		if err == nil {
			root, err = new(Import).choose(doc.Manifests)
		}
		if err != nil {
			return store.ImageConfig{}, err
		}
	}
	return store.ImageConfig{}, errTooDeep
}

var errTooDeep = errs.Invalid.Errorf("the image's indexes are nested more than %d deep", maxDepth)

func fetchJSON(blob ocispec.Descriptor, fetch Fetch, into any) error {
	from, err := fetch(blob)
	if err != nil {
		return err
	}
	defer func() { _ = from.Close() }()
	return json.NewDecoder(io.LimitReader(from, maxDocument)).Decode(into)
}
