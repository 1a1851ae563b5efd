package repo

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os/exec"
	"path"
	"slices"
	"strconv"
	"strings"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

const (
	// These bound what one commit gives a build. A small push can name the same folder a million times.
	maxSourceFiles = 200_000
	maxSourceSize  = 2 << 30

	submoduleMode = "160000"
)

// Files are those of one commit of an app's code.
type Files struct {
	// Paths are in order. Submodules are not among them.
	Paths, Submodules []string

	ctx    context.Context
	repo   *Repo
	commit string
	sizes  map[string]int64
}

// Files lists a commit's. Its methods end with ctx.
func (c Code) Files(ctx context.Context, commit string) (*Files, error) {
	f := &Files{ctx: ctx, repo: c.repo, commit: commit, sizes: map[string]int64{}}
	listing, stop := context.WithCancel(ctx)
	defer stop()
	cmd := c.repo.command(listing, "ls-tree", "-r", "-l", "-z", commit)
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	if err := f.readListing(bufio.NewReader(out)); err != nil {
		stop()
		_ = cmd.Wait() // it was stopped
		return nil, err
	}
	if err := cmd.Wait(); err != nil {
		return nil, fmt.Errorf("list the files of commit %s: %w", Short(commit), err)
	}
	slices.Sort(f.Paths)
	return f, nil
}

func (f *Files) readListing(listing *bufio.Reader) error {
	var total int64
	for {
		line, err := listing.ReadString(0)
		if err != nil {
			return nil // git's exit code tells whether that was all
		}
		about, name, _ := strings.Cut(strings.TrimSuffix(line, "\x00"), "\t")
		fields := strings.Fields(about)
		size, _ := strconv.ParseInt(fields[len(fields)-1], 10, 64) // a submodule has none
		if fields[0] == submoduleMode {
			f.Submodules = append(f.Submodules, name)
		} else {
			f.Paths, f.sizes[name] = append(f.Paths, name), size
		}
		total += size + int64(len(name))
		if len(f.Paths)+len(f.Submodules) > maxSourceFiles || total > maxSourceSize {
			return errs.Limit.
				Errorf("the commit has more than the limit of %d files or %s",
					maxSourceFiles, text.Size(maxSourceSize)).
				Hint("leave out what the build can download")
		}
	}
}

// List returns the Paths.
func (f *Files) List() []string { return f.Paths }

// Read returns a file's content. It follows symbolic links within the commit.
func (f *Files) Read(name string) ([]byte, error) {
	const maxRead = 1 << 20
	ask := func() io.Reader { return strings.NewReader(f.commit + ":" + name + "\n") }
	about, err := f.repo.output(f.ctx, ask(), "cat-file", "--follow-symlinks", "--batch-check")
	if err != nil {
		return nil, err
	}
	var hash string
	var size int
	if _, err := fmt.Sscanf(string(about), "%s blob %d", &hash, &size); err != nil {
		return nil, errs.NotFound.Errorf("%s is no file of the commit: %w", name, fs.ErrNotExist)
	}
	if size > maxRead {
		return nil, errs.Limit.Errorf("%s is larger than the limit of %s", name, text.Size(maxRead))
	}
	return f.repo.output(f.ctx, nil, "cat-file", "blob", hash)
}

// LFSPointers lists the files that only stand in for those of Git LFS.
func (f *Files) LFSPointers() (names []string, err error) {
	isRules := func(name string) bool { return path.Base(name) == ".gitattributes" }
	if !slices.ContainsFunc(f.Paths, isRules) {
		return nil, nil
	}
	const maxPointerSize = 1024
	out, err := f.repo.output(f.ctx, nil, "grep", "-l", "-z", "-I", "-E", "--all-match",
		"-e", `^version https://git-lfs\.github\.com/spec/v1`, "-e", `^oid sha256:[0-9a-f]{64}`, f.commit)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		return nil, nil
	}
	for found := range strings.SplitSeq(strings.TrimSuffix(string(out), "\x00"), "\x00") {
		if name := strings.TrimPrefix(found, f.commit+":"); f.sizes[name] <= maxPointerSize {
			names = append(names, name)
		}
	}
	return names, err
}

// WriteTar writes a folder of the commit, or with "" all of it, as a tar file.
func (f *Files) WriteTar(w io.Writer, folder string) error {
	cmd := f.repo.command(f.ctx, "-c", "tar.umask=022", "archive", "--format=tar", f.commit+":"+folder)
	cmd.Stdout = w
	return cmd.Run()
}
