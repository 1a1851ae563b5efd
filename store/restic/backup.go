package restic

import (
	"context"
	"errors"
	"io"
	"path"
	"regexp"
	"time"

	"dodo/store/restic/storage"
)

// Options describe a new snapshot. It is a draft, which only this Repository knows of, until Commit.
type Options struct {
	Host string
	Tags []string
	// Parent is a snapshot or a draft whose files are not read again unless they have changed.
	Parent string
	// Emptied are folders whose content is left out.
	Emptied  []string
	Progress Progress
}

// BackUpStream drafts a snapshot of one file with what write writes. It fails if write does.
func (r *Repository) BackUpStream(
	ctx context.Context, name string, opts Options, write func(io.Writer) error,
) (Snapshot, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	from, to := io.Pipe()
	defer func() { _ = from.Close() }()
	go func() {
		// restic must never see the end of a file that is cut off.
		if err := write(to); err != nil {
			cancel(err)
			return
		}
		_ = to.Close()
	}()
	draft, err := r.backUp(ctx, command{stdin: from}, opts, "--stdin", "--stdin-filename", name)
	draft.Paths = []string{path.Join("/", name)}
	return draft, err
}

// BackUpFolder drafts a snapshot of a folder's content, which may be hard links that were made for it.
func (r *Repository) BackUpFolder(ctx context.Context, dir string, opts Options) (Snapshot, error) {
	draft, err := r.backUp(ctx, command{dir: dir}, opts, "--ignore-ctime", ".")
	draft.Paths = []string{dir}
	return draft, err
}

// BackUpRemote drafts a snapshot of some folders of another machine. With an error for which IsIncomplete holds, there
// is a draft too.
func (r *Repository) BackUpRemote(ctx context.Context, remote Remote, paths []string, opts Options) (Snapshot, error) {
	args := paths
	for _, folder := range paths {
		args = append([]string{"--exclude", folder + "/lost+found", "--exclude", folder + "/" + OwnFiles}, args...)
	}
	for _, folder := range opts.Emptied {
		args = append([]string{"--exclude", wildcards.ReplaceAllString(folder, `\$0`) + "/*"}, args...)
	}
	draft, err := r.backUp(ctx, command{remote: remote}, opts, args...)
	draft.Paths = paths
	return draft, err
}

var wildcards = regexp.MustCompile(`[*?[\\]`)

// OwnFiles matches what a restore leaves at the top of a folder, and no snapshot takes.
const OwnFiles = ".dodo-restore*"

// IsIncomplete reports whether a backup has only failed to read some files.
func IsIncomplete(err error) bool {
	exit, ok := errors.AsType[*ExitError](err)
	return ok && exit.code == incompleteCode
}

func (r *Repository) backUp(ctx context.Context, c command, opts Options, what ...string) (Snapshot, error) {
	c.access, c.output = appendOnly, &output{progress: opts.Progress}
	c.args = []string{"backup", "--json", "--host", opts.Host}
	for _, tag := range opts.Tags {
		c.args = append(c.args, "--tag", tag)
	}
	if opts.Parent != "" {
		c.args = append(c.args, "--parent", opts.Parent)
	} else {
		c.args = append(c.args, "--force") // or it would read every snapshot, to choose one
	}
	c.args = append(c.args, what...)
	began := time.Now().UTC()
	err := r.run(ctx, c)
	return Snapshot{
		ID: c.output.snapshot, Time: began, Tags: opts.Tags, Size: c.output.summary.Size, Added: c.output.summary.Added,
	}, err
}

// Commit makes a draft a snapshot of the repository.
func (r *Repository) Commit(ctx context.Context, draft Snapshot) error {
	data, ok := r.draft(draft.ID)
	if !ok {
		return errors.New("restic has written no snapshot")
	}
	if err := r.Storage.Save(ctx, path.Join(snapshotFolder, draft.ID), data); err != nil {
		return r.wrap(err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.drafts, draft.ID)
	return nil
}

func (r *Repository) draft(id string) ([]byte, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	data, ok := r.drafts[id]
	return data, ok
}

func (r *Repository) addDraft(id string, data []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.drafts == nil {
		r.drafts = map[string][]byte{}
	}
	r.drafts[id] = data
}

func (r *Repository) listDrafts() (files []storage.File) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for id, data := range r.drafts {
		files = append(files, storage.File{Name: id, Size: int64(len(data))})
	}
	return files
}
