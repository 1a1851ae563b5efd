package restic

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"path"
	"strings"
	"time"

	"dodo/store/util/errs"
)

// maxListing bounds what restic may print for one list. It holds tens of thousands of snapshots or files.
const maxListing = 32 << 20

// Snapshot is one state of some files.
type Snapshot struct {
	ID    string    `json:"id"`
	Time  time.Time `json:"time"`
	Paths []string  `json:"paths"`
	Tags  []string  `json:"tags,omitempty"`
	// Size is that of its files, and Added what was new of them. Before 0.17, restic does not record these.
	Size  int64 `json:"size,omitempty"`
	Added int64 `json:"added,omitempty"`
}

// Tag returns the value of a tag that is written NAME=VALUE.
func (s Snapshot) Tag(name string) string {
	for _, tag := range s.Tags {
		if value, ok := strings.CutPrefix(tag, name+"="); ok {
			return value
		}
	}
	return ""
}

// SnapshotIDs is quick, as it needs no restic.
func (r *Repository) SnapshotIDs(ctx context.Context) ([]string, error) {
	return r.list(ctx, snapshotFolder)
}

// Snapshots reads them all.
func (r *Repository) Snapshots(ctx context.Context) (list []Snapshot, err error) {
	type listed struct {
		Snapshot
		Summary summary `json:"summary"`
	}
	err = decodeEach(ctx, r, []string{"snapshots", "--json"}, func(all []listed) {
		for _, s := range all {
			s.Size, s.Added, s.Time = s.Summary.Size, s.Summary.Added, s.Time.UTC()
			list = append(list, s.Snapshot)
		}
	})
	return list, err
}

// Forget deletes a snapshot. Its data stays until a prune.
func (r *Repository) Forget(ctx context.Context, id string) error {
	return r.wrap(r.Storage.Remove(ctx, path.Join(snapshotFolder, id)))
}

// Entry is a file or folder in a snapshot.
type Entry struct {
	Path     string    `json:"path"`
	Type     string    `json:"type"`
	Size     int64     `json:"size"`
	Modified time.Time `json:"mtime"`
}

// List returns the entry at a path of a snapshot and, if that is a folder, those right below it.
func (r *Repository) List(ctx context.Context, id, at string) (entries []Entry, err error) {
	err = decodeEach(ctx, r, []string{"ls", "--json", "--", id, at}, func(e Entry) {
		if e.Path == at || path.Dir(e.Path) == at {
			entries = append(entries, e)
		}
	})
	return entries, err
}

func decodeEach[T any](ctx context.Context, r *Repository, args []string, each func(T)) error {
	return r.read(ctx, args, func(printed io.Reader) error {
		limited := &io.LimitedReader{R: printed, N: maxListing}
		for values := json.NewDecoder(limited); ; {
			var value T
			err := values.Decode(&value)
			switch {
			case limited.N == 0:
				return errs.Limit.Errorf("the list is longer than dodo's limit").Hint("get it with restic itself")
			case errors.Is(err, io.EOF):
				return nil
			case err != nil:
				return err
			}
			each(value)
		}
	})
}

// Dump gives read a file of a snapshot, or a tar file of a folder. If restic fails, so does the reader.
func (r *Repository) Dump(ctx context.Context, id, file string, read func(io.Reader) error) error {
	return r.read(ctx, []string{"dump", "--", id, file}, read)
}

func (r *Repository) read(ctx context.Context, args []string, read func(io.Reader) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	from, to := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		err := r.run(ctx, command{args: args, stdout: to})
		ended <- err
		_ = to.CloseWithError(err)
	}()
	err := read(from)
	if err != nil {
		cancel(err) // restic then ends with this error, unless it has had its own before
		_ = from.Close()
	} else {
		_, _ = io.Copy(io.Discard, from)
	}
	if failure := <-ended; failure != nil {
		return failure
	}
	return err
}

// Restore unpacks a snapshot into a folder of dodo's machine.
func (r *Repository) Restore(ctx context.Context, id, dir string) error {
	return r.run(ctx, command{args: []string{"restore", "--quiet", "--target", dir, "--", id}})
}

// RestoreRemote unpacks one folder of a snapshot, with its name, owner and mode, into a folder of another machine.
func (r *Repository) RestoreRemote(ctx context.Context, remote Remote, id, folder, into string, p Progress) error {
	return r.run(ctx, command{remote: remote, output: &output{progress: p}, args: []string{
		"restore", "--json", "--sparse", "--target", into, "--include", "/" + path.Base(folder),
		"--", id + ":" + path.Dir(folder),
	}})
}
