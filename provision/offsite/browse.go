package offsite

import (
	"context"
	"io"
	"path"
	"slices"
	"strings"

	"dodo/provision/appbackup"
	"dodo/provision/authz"
	"dodo/provision/snapshots"
	"dodo/store"
	"dodo/store/restic"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// List returns the backups of an environment or of one of its apps, oldest first. With no environment it returns the
// server's own, and those of all apps in the server's targets.
func (s *Service) List(actor *authz.Actor, req Request) (list []snapshots.Backup, err error) {
	err = s.Store.View(func(tx *store.Tx) error {
		env, err := ownerIn(tx, actor, req.Env, store.Read)
		if err != nil {
			return err
		}
		targets, err := snapshots.Named(tx, env, req.Target)
		if err != nil {
			return err
		}
		list = snapshots.List(tx, env, targets...)
		if env.ID == "" {
			for _, env := range store.Envs.Scan(tx, "") {
				list = append(list, snapshots.List(tx, env, targets...)...)
			}
		}
		return nil
	})
	return slices.DeleteFunc(list, func(b snapshots.Backup) bool { return req.App != "" && b.App != req.App }), err
}

// Browse names a file or folder in one of an app's backups.
type Browse struct {
	Request
	From, Path string
}

// Entry is a file or folder in a backup.
type Entry = restic.Entry

func (s *Service) find(actor *authz.Actor, req Browse) (env store.Env, b snapshots.Backup, err error) {
	err = actor.Update(func(tx *store.Tx) error {
		env, err = actor.EnvIn(tx, req.Env, store.Write)
		if err != nil {
			return err
		}
		targets, err := snapshots.Named(tx, env, req.Target)
		if err != nil {
			return err
		}
		b, err = snapshots.Find(tx, env, targets, req.App, req.From)
		return err
	})
	return env, b, err
}

// Files lists a folder of a backup, or one file. The top has the backup's parts, each with its whole path.
func (s *Service) Files(ctx context.Context, actor *authz.Actor, req Browse) (entries []Entry, err error) {
	env, backup, err := s.find(actor, req)
	if err != nil {
		return nil, err
	}
	at := path.Join("/", req.Path)
	if at == "/" || at+"/" == snapshots.VolumeFolder {
		return partsOf(backup, at), nil
	}
	err = s.open(ctx, env, backup, at, func(_ *snapshots.Repository, _ string, found []Entry) error {
		entries = slices.DeleteFunc(found, func(e Entry) bool { return e.Path == at && e.Type == "dir" })
		return nil
	})
	return entries, err
}

func partsOf(b snapshots.Backup, below string) (entries []Entry) {
	for _, snapshot := range b.Snapshots {
		for _, part := range snapshot.Paths {
			entry := Entry{Path: part, Type: "file", Size: snapshot.Size, Modified: b.Time}
			if strings.HasPrefix(part, snapshots.VolumeFolder) {
				entry.Type, entry.Size = "dir", 0
			}
			if strings.HasPrefix(part, below) {
				entries = append(entries, entry)
			}
		}
	}
	return entries
}

// Get writes one file of a backup, or a folder as a tar file.
func (s *Service) Get(ctx context.Context, actor *authz.Actor, req Browse, w io.Writer) error {
	env, backup, err := s.find(actor, req)
	if err != nil {
		return err
	}
	at := path.Join("/", req.Path)
	return s.open(ctx, env, backup, at, func(r *snapshots.Repository, id string, found []Entry) error {
		if kind := found[0].Type; kind != "file" && kind != "dir" {
			return errs.Invalid.Errorf("%s is a %s, and has no content", text.Shorten(at, 100), kind).
				Hint("get the folder that has it")
		}
		return r.Dump(ctx, id, at, func(content io.Reader) error {
			_, err := io.CopyBuffer(appbackup.WithStallTimeout(ctx, w), content, make([]byte, 256<<10))
			return err
		})
	})
}

// open calls work with the snapshot that has a path, and with the entries at and right below that path.
func (s *Service) open(
	ctx context.Context, env store.Env, b snapshots.Backup, at string,
	work func(r *snapshots.Repository, id string, found []Entry) error,
) error {
	missing := errs.NotFound.Errorf("backup %s has no %s", b.ID, text.Shorten(text.Line(at), 100)).
		Hint("list what it has with: ssh dodo backup files %s %s --from %s", b.Env, b.App, b.ID)
	i := slices.IndexFunc(b.Snapshots, func(s restic.Snapshot) bool {
		return slices.ContainsFunc(s.Paths, func(part string) bool { return strings.HasPrefix(at+"/", part+"/") })
	})
	if i < 0 || strings.ContainsRune(at, 0) {
		return missing
	}
	repository, err := s.Snapshots.Read(ctx, b.In, env)
	if err != nil {
		return err
	}
	defer repository.Close()
	found, err := repository.List(ctx, b.Snapshots[i].ID, at)
	if err != nil {
		return err
	}
	if len(found) == 0 {
		return missing
	}
	return work(repository, b.Snapshots[i].ID, found)
}
