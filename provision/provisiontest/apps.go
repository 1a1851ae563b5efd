package provisiontest

import (
	"fmt"

	"dodo/apps"
	"dodo/provision/authz"
	"dodo/provision/change"
	"dodo/provision/jobs"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/expect"
)

// Files are texts by their paths. An empty text stands for a file to delete.
type Files map[string]string

// WriteTo puts the files into a tree.
func (f Files) WriteTo(tree *repo.Tree) {
	for path, text := range f {
		if text == "" {
			tree.Delete(path)
		} else {
			tree.Write(path, []byte(text))
		}
	}
}

// Under returns the files in a folder.
func (f Files) Under(dir string) Files {
	moved := Files{}
	for path, text := range f {
		moved[dir+"/"+path] = text
	}
	return moved
}

// Pack makes a chart archive of the files.
func (f Files) Pack() []byte {
	content := map[string][]byte{}
	for path, text := range f {
		content[path] = []byte(text)
	}
	archive, err := apps.Pack(content)
	if err != nil {
		panic(err) // it only writes to memory
	}
	return archive
}

// Chart returns a chart that makes one ConfigMap.
func Chart(name, version string) Files {
	return Files{
		"Chart.yaml":            fmt.Sprintf("apiVersion: v2\nname: %s\nversion: %s\n", name, version),
		"templates/config.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\n",
	}
}

// Change is a command that writes files into a repository.
func (s *Server) Change(actor *authz.Actor, repository string, files Files) (jobs.Job, error) {
	edit := func(draft *change.Draft) error {
		draft.Message = "Edit files"
		files.WriteTo(draft.Tree)
		return nil
	}
	return s.Git.Changes.Apply(s.t.Context(), actor, change.Command{Target: actor.Repository(repository), Edit: edit})
}

// Commit has the admin write files into a repository, and waits until that job is done.
func (s *Server) Commit(repository string, files Files) jobs.Job {
	s.t.Helper()
	return s.Done(s.Change(s.Admin, repository, files))
}

// CommitBehind puts files on main with no check and no job, as a crash would leave them, and returns the commit.
func (s *Server) CommitBehind(repository string, files Files) string {
	s.t.Helper()
	tree := s.Main(repository)
	files.WriteTo(tree)
	commit, err := s.Repos.Get(repository).Commit(tree, repo.Author{Name: "somebody"}, "Edit files behind dodo")
	expect.Must(s.t, err)
	return commit
}

// App returns the record of an environment's app, which is empty if there is none.
func (s *Server) App(env, name string) store.App {
	s.t.Helper()
	record, _, err := store.Apps.Read(s.Store, store.Key(env, name))
	expect.Must(s.t, err)
	return record
}

// EditApp changes the record of an environment's app.
func (s *Server) EditApp(env, name string, edit func(*store.App)) {
	s.t.Helper()
	found := false
	s.Update(func(tx *store.Tx) { found = store.Apps.Edit(tx, store.Key(env, name), edit) })
	if !found {
		s.t.Fatalf("%s has no app %s", env, name)
	}
}

// MarkRunning records that an app runs as git wants it, with a volume.
func (s *Server) MarkRunning(env, name string) {
	s.t.Helper()
	s.EditApp(env, name, func(app *store.App) {
		app.Released(app.Desired, []store.Object{{Kind: "PersistentVolumeClaim", Name: name}})
	})
}

// MarkFailed records that an app's latest change has failed.
func (s *Server) MarkFailed(env, name string) {
	s.t.Helper()
	s.EditApp(env, name, func(app *store.App) { app.JobEnded(app.JobOfChange(), "it crashed") })
}
