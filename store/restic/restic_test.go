package restic

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"dodo/store/restic/storage"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

func newRepository(t *testing.T) (r *Repository, dir string) {
	dir = t.TempDir()
	files, err := storage.Open(storage.Location{Kind: storage.Folder, Path: dir}, "", storage.Credentials{}, nil)
	expect.Must(t, err)
	r = &Repository{Name: "disk", Storage: files, Key: "key", IsKeyRandom: true, Scratch: t.TempDir(), Untrusted: true}
	t.Cleanup(r.Close)
	return r, dir
}

// here is a Remote on this machine.
func here(t *testing.T) Remote {
	return func(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
		cmd := exec.CommandContext(ctx, args[0], args[1:]...)
		cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "RESTIC_CACHE_DIR="+t.TempDir()), stdout, stderr
		expect.Must(t, feed(cmd, stdin))
		_ = cmd.Run() // the code tells
		return cmd.ProcessState.ExitCode(), nil
	}
}

func TestARepositoryThroughItsLife(t *testing.T) {
	expect.Program(t, "restic")
	ctx, files := t.Context(), t.TempDir()
	r, dir := newRepository(t)
	expect.Must(t, r.Init(ctx))
	for _, name := range []string{"kept/a", "dump[ed]/b", "lost+found/c"} {
		expect.Must(t, os.MkdirAll(filepath.Dir(filepath.Join(files, name)), 0o700))
		expect.Must(t, os.WriteFile(filepath.Join(files, name), []byte("content of "+name), 0o600))
	}
	options := Options{Host: "home", Tags: []string{"app=a"}, Emptied: []string{files + "/dump[ed]"}}
	first, err := r.BackUpRemote(ctx, here(t), []string{files}, options)
	expect.Must(t, err)
	options.Parent = first.ID
	second, err := r.BackUpRemote(ctx, here(t), []string{files}, options)
	expect.Must(t, err)
	expect.Equal(t, "the size", second.Size, int64(len("content of kept/a")))

	broken := errors.New("the dump has failed")
	_, err = r.BackUpStream(ctx, "/dump", Options{Host: "home"}, func(w io.Writer) error {
		_, _ = io.WriteString(w, "half")
		return broken
	})
	expect.Equal(t, "a stream's error", err, broken)

	// Only what is committed is in the repository, where restic alone reads it.
	expect.Must(t, r.Commit(ctx, second))
	ids, err := r.SnapshotIDs(ctx)
	expect.Must(t, err)
	expect.Equal(t, "the snapshots", fmt.Sprint(ids), "["+second.ID+"]")
	alone := exec.Command("restic", "--no-cache", "--repo", dir, "dump", "latest", files+"/kept/a")
	alone.Env = []string{"RESTIC_PASSWORD=key"}
	got, err := alone.Output()
	expect.Must(t, err)
	expect.Equal(t, "the file", string(got), "content of kept/a")

	entries, err := r.List(ctx, second.ID, files)
	expect.Must(t, err)
	expect.Equal(t, "the folder, and what is in it", len(entries), 3)

	wrong := &Repository{Name: "disk", Storage: r.Storage, Key: "other", Scratch: r.Scratch}
	_, err = wrong.Snapshots(ctx)
	expect.Refused(t, err, errs.Denied, "disk: its backups were made with another key")

	packs, _ := filepath.Glob(dir + "/data/*/*")
	expect.Must(t, os.Chmod(packs[0], 0o600))
	pack, err := os.ReadFile(packs[0])
	expect.Must(t, err)
	pack[20]++
	expect.Must(t, os.WriteFile(packs[0], pack, 0o600))
	expect.Refused(t, r.Check(ctx), errs.Damaged, "disk: it is damaged")
}

func TestABackupCanOnlyAdd(t *testing.T) {
	r, dir := newRepository(t)
	idOf := func(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }
	old := []string{"snapshots/" + idOf("old"), "locks/" + idOf("old"), "index/" + idOf("old"), "config"}
	for _, name := range old {
		expect.Must(t, r.Storage.Save(t.Context(), name, []byte("old")))
	}
	ask := func(handler http.Handler, method, path string) int {
		answer := httptest.NewRecorder()
		handler.ServeHTTP(answer, httptest.NewRequest(method, path, strings.NewReader("new")))
		return answer.Code
	}
	for _, c := range []struct {
		access       access
		method, path string
		want         int
	}{
		{appendOnly, "POST", "/index/" + idOf("new"), 200},
		{readOnly, "POST", "/index/" + idOf("new"), 403},
		{appendOnly, "POST", "/index/" + idOf("old"), 403},
		{appendOnly, "POST", "/config", 403},
		{appendOnly, "POST", "/keys/" + idOf("new"), 403},
		{appendOnly, "DELETE", "/snapshots/" + idOf("old"), 403},
		{appendOnly, "DELETE", "/locks/" + idOf("old"), 403},
		{appendOnly, "GET", "/index/../../other/config", 404},
		{readOnly, "GET", "/config", 200},
	} {
		expect.Equal(t, c.method+" "+c.path, ask(r.newBackend(t.Context(), c.access), c.method, c.path), c.want)
	}
	for _, name := range old {
		now, _ := os.ReadFile(filepath.Join(dir, name))
		expect.Equal(t, name, string(now), "old")
	}
	guarded := withPassword(r.newBackend(t.Context(), readOnly), "secret")
	expect.Equal(t, "with no password", ask(guarded, "GET", "/config"), http.StatusUnauthorized)
}
