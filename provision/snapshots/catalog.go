package snapshots

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"dodo/apps"
	"dodo/deploy/volume"
	"dodo/store"
	"dodo/store/restic"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// catalog is dodo's copy of each repository's list of snapshots, by Key(scope, target's ID, snapshot's ID). With it,
// a list is quick, and can be had while the target is down.
const catalog store.Table[restic.Snapshot] = "backup-snapshots"

// One backup is several snapshots, tied by these tags.
const (
	// backupTag has the backup's ID, and appTag its app's name. ownerTag names the environment or the server that has
	// made it, as no other may delete it.
	backupTag = "backup"
	appTag    = "app"
	ownerTag  = "owner"
	// partsTag is on the main snapshot, which is written last, and counts the others.
	partsTag = "parts"
	// imageTag has the digest of a kept image. Its snapshot belongs to all backups whose main snapshot has that tag.
	imageTag = "image"
	// partialTag is on a backup of a server that was damaged.
	partialTag = "partial"
)

// What an app's snapshots hold.
const (
	SettingsFile = "/app.tgz"
	DumpFile     = "/dump"
	ImageFile    = "/image.tar"
	VolumeFolder = volume.Root
)

// Latest stands for the newest backup, in place of an ID.
const Latest = "latest"

// Backup is one of an app, or of the server.
type Backup struct {
	ID     string `json:"id"`
	Target string `json:"target"`
	// Env and App are empty for the server's.
	Env  string    `json:"env"`
	App  string    `json:"app"`
	Time time.Time `json:"time"`
	// Size is that of its data, and Added what was new of that.
	Size    int64 `json:"size"`
	Added   int64 `json:"added"`
	Partial bool  `json:"partial,omitempty"`
	// Snapshots are restic's, the main one first.
	Snapshots []restic.Snapshot `json:"snapshots"`

	In Target `json:"-"`
}

// Holding returns the snapshot that has a path.
func (b Backup) Holding(path string) (restic.Snapshot, bool) {
	for _, s := range b.Snapshots {
		if slices.Contains(s.Paths, path) {
			return s, true
		}
	}
	return restic.Snapshot{}, false
}

var backupID = regexp.MustCompile(`^[0-9a-f]{8}$`)

// Group returns the whole backups among a repository's snapshots, oldest first.
func Group(all []restic.Snapshot) (backups []Backup) {
	parts, images := map[string][]restic.Snapshot{}, map[string]restic.Snapshot{}
	for _, s := range all {
		if s.Tag(backupTag) == "" {
			images[s.Tag(imageTag)] = s
		} else if s.Tag(partsTag) == "" {
			parts[s.Tag(backupTag)] = append(parts[s.Tag(backupTag)], s)
		}
	}
	for _, s := range all {
		b := Backup{ID: s.Tag(backupTag), App: s.Tag(appTag), Time: s.Time, Partial: s.Tag(partialTag) != ""}
		isNamed := backupID.MatchString(b.ID) && (b.App == "" || apps.CheckAppName(b.App) == nil)
		if !isNamed || s.Tag(partsTag) != strconv.Itoa(len(parts[b.ID])) {
			continue
		}
		b.Snapshots = append([]restic.Snapshot{s}, parts[b.ID]...)
		for _, part := range b.Snapshots {
			b.Size, b.Added = b.Size+part.Size, b.Added+part.Added
		}
		if image, ok := images[s.Tag(imageTag)]; ok && s.Tag(imageTag) != "" {
			b.Snapshots = append(b.Snapshots, image)
		}
		backups = append(backups, b)
	}
	slices.SortFunc(backups, byTime)
	return backups
}

func byTime(a, b Backup) int { return cmp.Or(a.Time.Compare(b.Time), strings.Compare(a.ID, b.ID)) }

// List returns an environment's backups in some targets, or the server's, oldest first.
func List(tx *store.Tx, env store.Env, targets ...Target) (backups []Backup) {
	for _, t := range targets {
		for _, b := range Group(catalog.List(tx, store.Key(keyOf(t, env), ""))) {
			b.In, b.Target, b.Env = t, t.Name, env.Name
			backups = append(backups, b)
		}
	}
	slices.SortFunc(backups, byTime)
	return backups
}

// Pick returns an app's backup by its ID, by the start of the ID of one of its snapshots, or the Latest.
func Pick(backups []Backup, app, which string) (Backup, bool) {
	for _, b := range slices.Backward(backups) {
		isIt := func(s restic.Snapshot) bool { return len(which) >= 8 && strings.HasPrefix(s.ID, which) }
		if b.App == app && (which == Latest || which == b.ID || slices.ContainsFunc(b.Snapshots, isIt)) {
			return b, true
		}
	}
	return Backup{}, false
}

// Find is Pick among an environment's backups in some targets, with an error that says what there is.
func Find(tx *store.Tx, env store.Env, targets []Target, app, which string) (Backup, error) {
	all := List(tx, env, targets...)
	if b, ok := Pick(all, app, which); ok {
		return b, nil
	}
	if _, hasAny := Pick(all, app, Latest); hasAny {
		return Backup{}, errs.NotFound.Errorf("%s has no backup %q", app, text.Shorten(which, 70)).
			Hint("list them with: ssh dodo backup list %s %s", env.Name, app)
	}
	var names []string
	for _, b := range all {
		names = append(names, b.App)
	}
	return Backup{}, errs.NotFound.
		Errorf("there is no backup of an app %q in %s%s", text.Shorten(app, 60), env.Name, text.Suggest(app, names)).
		Hint("list them with: ssh dodo backup list %s", env.Name)
}

// Named returns those of an environment's targets, or of the server's, that have a name or, with none, all.
func Named(tx *store.Tx, env store.Env, name string) ([]Target, error) {
	all := Covering(tx, env)
	named := slices.DeleteFunc(slices.Clone(all), func(t Target) bool { return name != "" && t.Name != name })
	flag := ""
	if env.ID != "" {
		flag = " --env " + env.Name
	}
	switch {
	case len(all) == 0:
		return nil, errs.NotFound.Errorf("there is no backup target yet").
			Hint("add one with: ssh dodo backup target add NAME LOCATION%s < credentials", flag)
	case len(named) == 0:
		return nil, errs.NotFound.Errorf("there is no backup target %q", text.Shorten(name, 60)).
			Hint("list them with: ssh dodo backup target list%s", flag)
	}
	return named, nil
}

const referencePrefix = "snapshot:"

// Reference names a backup where the name of a staged one may stand.
func (b Backup) Reference() string { return referencePrefix + b.In.ID + ":" + b.ID }

// IsReference tells one from the name of a staged backup.
func IsReference(name string) bool { return strings.HasPrefix(name, referencePrefix) }

// Resolve returns the backup of an environment's that a Reference names.
func (s *Service) Resolve(env store.Env, reference string) (found Backup, err error) {
	err = s.Store.View(func(tx *store.Tx) error {
		for _, b := range List(tx, env, Covering(tx, env)...) {
			if b.Reference() == reference {
				found = b
				return nil
			}
		}
		return errs.NotFound.Errorf("that backup has expired, or its target was removed").
			Hint("choose another from: ssh dodo backup list %s", env.Name)
	})
	return found, err
}

func (r *Repository) known() (list []restic.Snapshot, err error) {
	err = r.service.Store.View(func(tx *store.Tx) error {
		list = catalog.List(tx, store.Key(r.key(), ""))
		return nil
	})
	return list, err
}

// Backups lists the repository's, oldest first.
func (r *Repository) Backups() (list []Backup, err error) {
	err = r.service.Store.View(func(tx *store.Tx) error {
		list = List(tx, r.Env, r.Target)
		return nil
	})
	return list, err
}

// refresh brings the catalog in line with the repository, and counts the snapshots that have gone behind dodo's back.
func (r *Repository) refresh(ctx context.Context) (vanished int, err error) {
	ids, err := r.SnapshotIDs(ctx)
	if err != nil {
		return 0, err
	}
	known, err := r.known()
	if err != nil {
		return 0, err
	}
	byID := map[string]restic.Snapshot{}
	for _, s := range known {
		byID[s.ID] = s
	}
	if slices.Equal(slices.Sorted(slices.Values(ids)), slices.Sorted(maps.Keys(byID))) {
		return 0, nil
	}
	now, err := r.Snapshots(ctx)
	if err != nil {
		return 0, err
	}
	for i, s := range now {
		if earlier, ok := byID[s.ID]; ok {
			now[i] = earlier
		}
		delete(byID, s.ID)
	}
	err = r.edit(func(tx *store.Tx, record *repositoryRecord) {
		if !record.Restored {
			vanished = len(byID)
		}
		record.Restored = false
		r.Remember(tx, now)
	})
	return vanished, err
}

// Remember makes some snapshots all that the catalog has of the repository.
func (r *Repository) Remember(tx *store.Tx, all []restic.Snapshot) {
	catalog.DeleteAll(tx, store.Key(r.key(), ""))
	for _, s := range all {
		catalog.Put(tx, store.Key(r.key(), s.ID), s)
	}
}
