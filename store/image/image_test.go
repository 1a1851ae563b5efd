package image

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

// tarOf packs names and contents.
func tarOf(entries ...string) []byte {
	var packed bytes.Buffer
	w := tar.NewWriter(&packed)
	for i := 0; i < len(entries); i += 2 {
		_ = w.WriteHeader(&tar.Header{Name: entries[i], Size: int64(len(entries[i+1]))})
		_, _ = io.WriteString(w, entries[i+1])
	}
	_ = w.Close()
	return packed.Bytes()
}

func configOf(arch, layer string) string {
	return fmt.Sprintf(`{"os": "linux", "architecture": %q, "rootfs": {"diff_ids": [%q, %q]},
		"config": {"ExposedPorts": {"53/udp": {}, "9000/tcp": {}, "3000/tcp": {}}}}`,
		arch, digest.FromString("base"), digest.FromString(layer))
}

func savedImage(arch, layer string) []byte {
	return tarOf("a/layer.tar", "base", "b/layer.tar", layer, "config.json", configOf(arch, layer), "manifest.json",
		`[{"Config": "config.json", "RepoTags": ["shop:1"], "Layers": ["a/layer.tar", "b/layer.tar"]}]`)
}

// ociImage has an entry for another processor first, as an image for several has.
func ociImage(layer string) []byte {
	config := configOf("amd64", layer)
	manifest := fmt.Sprintf(`{"config": {"digest": %q},
		"layers": [{"digest": %q, "urls": ["http://a.test"]}, {"digest": %q}]}`,
		digest.FromString(config), digest.FromString("base"), digest.FromString(layer))
	index := fmt.Sprintf(`{"manifests": [{"digest": %q, "platform": {"os": "linux", "architecture": "arm64"}},
		{"digest": %q, "platform": {"os": "linux", "architecture": "amd64"}}]}`,
		digest.FromString("absent"), digest.FromString(manifest))
	return tarOf("blobs/1", "base", "blobs/2", layer, "blobs/3", config, "blobs/4", manifest, "./index.json", index)
}

func read(l *Library, archive []byte) (Image, error) {
	in := l.BeginImport(func() error { return nil }, []string{"amd64"})
	defer in.Close()
	image, _, err := in.ReadArchive(bytes.NewReader(archive))
	return image, err
}

func mustRead(t *testing.T, l *Library, archive []byte) string {
	t.Helper()
	image, err := read(l, archive)
	expect.Must(t, err)
	return image.Digest
}

func keep(t *testing.T, l *Library, images ...string) {
	t.Helper()
	expect.Must(t, l.KeepOnly(func() ([]string, error) { return images, nil }))
}

func TestEveryFormOfAnArchiveGivesTheSameImage(t *testing.T) {
	l := Open(t.TempDir()).Of("env")
	want, err := read(l, savedImage("amd64", "app"))
	expect.Must(t, err)
	expect.Equal(t, "the image", want, Image{
		Digest: want.Digest, Arch: "amd64", Port: 3000,
		Config: store.ImageConfig{Ports: []string{"3000/tcp", "53/udp", "9000/tcp"}},
	})

	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, _ = w.Write(savedImage("amd64", "app"))
	expect.Must(t, w.Close())
	expect.Equal(t, "the gzipped one", mustRead(t, l, zipped.Bytes()), want.Digest)
	expect.Equal(t, "the OCI one, without its layer's address", mustRead(t, l, ociImage("app")), want.Digest)
}

func TestWhatIsNoImageForTheClusterIsRefused(t *testing.T) {
	l := Open(t.TempDir()).Of("env")
	for reason, archive := range map[string][]byte{
		"it is cut off":                       savedImage("amd64", "app")[:514],
		"as one from `docker export` has not": tarOf("bin/sh", "x"),
		"docker build --platform linux/amd64": savedImage("arm64", "app"),
		"the archive holds 2 images":          tarOf("manifest.json", "[{}, {}]"),
		"it lacks gone":                       tarOf("manifest.json", `[{"Config": "gone"}]`),
		"does not fit its layers":             tarOf("c", configOf("amd64", ""), "manifest.json", `[{"Config": "c"}]`),
		`names a part as "sha256:../x"`:       tarOf("index.json", `{"manifests": [{"digest": "sha256:../x"}]}`),
	} {
		_, err := read(l, archive)
		expect.Refused(t, err, errs.Invalid, reason)
	}
}

func TestAPartWithOtherContentIsRefused(t *testing.T) {
	in := Open(t.TempDir()).Of("env").BeginImport(func() error { return nil }, nil)
	defer in.Close()
	root := ocispec.Descriptor{Digest: digest.FromString("this")}
	_, err := in.Take(root, func(ocispec.Descriptor) (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader([]byte("that"))), nil
	})
	expect.Refused(t, err, errs.Damaged, "has arrived with other content")
}

func TestAnImportEndsAtItsQuotaAndLeavesNoPart(t *testing.T) {
	l := Open(t.TempDir()).Of("env")
	in := l.BeginImport(func() error { return errs.Limit.Errorf("over the quota") }, nil)
	defer in.Close()
	endless, err := os.Open("/dev/zero")
	expect.Must(t, err)
	defer func() { _ = endless.Close() }()
	_, err = in.AddBlob(endless)
	expect.Refused(t, err, errs.Limit, "over the quota")
	expect.Equal(t, "the size", l.Size(), 0)
}

func TestCollectingKeepsSharedLayersAndWaitsForImportsAndBackups(t *testing.T) {
	all := Open(t.TempDir())
	l := all.Of("env")
	old, current := mustRead(t, l, savedImage("amd64", "old")), mustRead(t, l, savedImage("amd64", "new"))
	expect.Equal(t, "whether another library has it", all.Of("other").Has(current), false)

	for _, begin := range []func() func(){all.KeepAll, func() func() { return l.BeginImport(nil, nil).Close }} {
		done := begin()
		keep(t, l)
		done()
		expect.Equal(t, "whether the old one has stayed", l.Has(old), true)
	}
	keep(t, l, current)
	expect.Equal(t, "which are there", []bool{l.Has(old), l.Has(current)}, []bool{false, true})
	keep(t, l)
	expect.Equal(t, "the size", l.Size(), 0)
}

func FuzzReadArchive(f *testing.F) {
	f.Add(savedImage("amd64", "app"))
	f.Add(ociImage("app"))
	f.Fuzz(func(t *testing.T, archive []byte) {
		l := Open(t.TempDir()).Of("env")
		if image, err := read(l, archive); err == nil && !l.Has(image.Digest) {
			t.Errorf("%s was accepted, and is not whole", image.Digest)
		}
	})
}

func TestTheConfigIsReadWithNoLayer(t *testing.T) {
	blobs := map[digest.Digest]string{
		"index": `{"manifests": [{"digest": "other", "platform": {"os": "unknown"}},
			{"digest": "manifest", "platform": {"os": "linux"}}]}`,
		"manifest": `{"config": {"digest": "config"}, "layers": [{"digest": "layer"}]}`,
		"config":   `{"config": {"Volumes": {"/data": {}}, "Healthcheck": {"Test": ["CMD", "ping"]}}}`,
	}
	got, err := ReadConfig(ocispec.Descriptor{Digest: "index"}, func(blob ocispec.Descriptor) (io.ReadCloser, error) {
		return io.NopCloser(strings.NewReader(blobs[blob.Digest])), nil
	})
	expect.Must(t, err)
	expect.Equal(t, "the config", got, store.ImageConfig{Volumes: []string{"/data"}, Check: []string{"CMD", "ping"}})
}
