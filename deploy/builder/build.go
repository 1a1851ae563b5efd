package builder

import (
	"bufio"
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"

	godigest "github.com/opencontainers/go-digest"

	"dodo/deploy/kube"
	"dodo/store/util/errs"
	"dodo/store/util/text"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/util/exec"
)

//go:embed build.sh
var buildScript string

const (
	// secretsDir is where build.sh has unpacked them.
	secretsDir = "/dev/shm/build/secrets/"
	// outOfMemory is the exit code of build.sh for that.
	outOfMemory = 137
	// unpackScript replaces the code. BuildKit tells files apart by size and time, so each gets today's. It also drops
	// what is left of apps that have not been built for a month.
	unpackScript = `rm -rf "$1/context" && mkdir -p "$1/context" && touch "$1" && tar -xm -C "$1/context"
find "$1/.." -mindepth 1 -maxdepth 1 -mtime +30 -exec rm -rf {} +`
)

// Request is one build.
type Request struct {
	// App names the folder in which the builder keeps what spares the next build some work.
	App string
	// WriteCode writes the build's context as a tar file.
	WriteCode func(io.Writer) error
	// Ignore, if it is set, stands in for the context's .dockerignore.
	Dockerfile, Ignore []byte
	Args, Secrets      map[string]string
	// Target is the stage to build, if it is not the last.
	Target  string
	NoCache bool
	// Print is given each line of the log.
	Print func(string)
}

func workDir(app string) string { return cacheDir + "/dodo/" + app }

// Build builds an image, and returns its manifest's descriptor. The caller then reads it with OpenBlob.
func (b *Builder) Build(ctx context.Context, req Request) (ocispec.Descriptor, error) {
	limited, cancel := context.WithTimeout(ctx, b.spec.timeLimit())
	defer cancel()
	var output boundedBuffer
	var lastLine string
	err := b.sendCode(limited, req)
	if err == nil {
		lastLine, err = b.run(limited, req, &output)
	}
	switch {
	case ctx.Err() != nil:
		return ocispec.Descriptor{}, context.Cause(ctx)
	case err != nil && limited.Err() != nil:
		// Its processes may outlive a build that is only canceled.
		return ocispec.Descriptor{}, errors.Join(b.overLimit("time", b.spec.Quota.BuildTime), b.stop(ctx))
	case err != nil:
		return ocispec.Descriptor{}, b.explain(ctx, err, lastLine)
	}
	b.results = unpackFiles(bytes.NewReader(output))
	digest := manifestDigest.Find(b.results["index.json"])
	if digest == nil {
		return ocispec.Descriptor{}, errs.Failed.Errorf("the builder has named no image")
	}
	return ocispec.Descriptor{Digest: godigest.Digest(digest)}, nil
}

var manifestDigest = regexp.MustCompile(`sha256:[0-9a-f]{64}`)

func (b *Builder) sendCode(ctx context.Context, req Request) error {
	from, to := io.Pipe()
	defer func() { _ = from.Close() }()
	written := make(chan error, 1)
	go func() {
		err := req.WriteCode(to)
		written <- err
		_ = to.Close()
	}()
	var complaint text.Head
	streams := remotecommand.StreamOptions{Stdin: from, Stderr: &complaint}
	if err := b.exec(ctx, streams, "sh", "-ec", unpackScript, "sh", workDir(req.App)); err != nil {
		return fmt.Errorf("send the code to the builder: %w: %s", err, text.FirstLine(string(complaint)))
	}
	_, _ = io.Copy(io.Discard, from) // tar stops before the padding
	return <-written
}

func (b *Builder) exec(ctx context.Context, streams remotecommand.StreamOptions, args ...string) error {
	return b.conn.Exec(ctx, b.ns, b.pod, builderContainer, args, streams)
}

// harmlessWarning would start every log, on most file systems.
var harmlessWarning = []byte(`level=warning msg="failed check for fsverity support"`)

// run returns the last line of the log, which is BuildKit's summary of a failure.
func (b *Builder) run(ctx context.Context, req Request, output io.Writer) (lastLine string, err error) {
	args := []string{"sh", "-c", buildScript, "sh", workDir(req.App)}
	files := map[string][]byte{"dockerfile/Dockerfile": req.Dockerfile}
	if req.Ignore != nil {
		files["dockerfile/Dockerfile.dockerignore"] = req.Ignore
	}
	for _, name := range slices.Sorted(maps.Keys(req.Args)) {
		args = append(args, "--opt", "build-arg:"+name+"="+req.Args[name])
	}
	for id, value := range req.Secrets {
		args, files["secrets/"+id] = append(args, "--secret", "id="+id+",src="+secretsDir+id), []byte(value)
	}
	if req.Target != "" {
		args = append(args, "--opt", "target="+req.Target)
	}
	if req.NoCache {
		args = append(args, "--no-cache")
	}
	inputs, err := packFiles(files)
	if err != nil {
		return "", err
	}
	log, printing := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		ended <- b.exec(ctx, remotecommand.StreamOptions{Stdin: inputs, Stdout: output, Stderr: printing}, args...)
		_ = printing.Close()
	}()
	// A line longer than the buffer comes in pieces, so memory stays bounded.
	for lines := bufio.NewReaderSize(log, 64<<10); ; {
		line, _, err := lines.ReadLine()
		if err != nil {
			return lastLine, <-ended
		}
		if len(bytes.TrimSpace(line)) > 0 && !bytes.Contains(line, harmlessWarning) {
			lastLine = string(line)
			req.Print(lastLine)
		}
	}
}

// OpenBlob reads a part of the image that was last built for an app. The caller has checked the digest's form.
func (b *Builder) OpenBlob(ctx context.Context, app string, blob ocispec.Descriptor) io.ReadCloser {
	name := "blobs/sha256/" + blob.Digest.Encoded()
	// A small change thus needs no further exec.
	if content, ok := b.results[name]; ok {
		return io.NopCloser(bytes.NewReader(content))
	}
	from, to := io.Pipe()
	go func() {
		path := workDir(app) + "/image/" + name
		err := b.exec(ctx, remotecommand.StreamOptions{Stdout: to}, "cat", path)
		if err != nil {
			err = kube.TransientError{Err: fmt.Errorf("read the image from the builder: %w", err)}
		}
		_ = to.CloseWithError(err)
	}()
	return from
}

// explain tells a build that has failed from one that has met a limit, or has lost its builder.
func (b *Builder) explain(ctx context.Context, failure error, lastLine string) error {
	exit, hasExited := errors.AsType[exec.CodeExitError](failure)
	isUp := b.exec(ctx, remotecommand.StreamOptions{Stdout: io.Discard}, "buildctl", "debug", "workers") == nil
	switch {
	case !isUp:
		return b.whyEnded(ctx)
	case !hasExited:
		return kube.TransientError{Err: failure}
	case exit.Code == outOfMemory:
		return b.overLimit("memory", b.spec.Quota.BuildMemory)
	case lastLine == "":
		return failure
	}
	return errs.JobFailed.Errorf("the build has failed%s", text.QuoteLog(text.Shorten(lastLine, 1000)))
}
