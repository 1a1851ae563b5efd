package files

import (
	"context"
	"io"
	"slices"
	"strings"
	"sync"

	"dodo/deploy/transfer"
	"dodo/deploy/workload"
	"dodo/provision/authz"
	"dodo/provision/files/sftpmux"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// Client is the other end of a transfer.
type Client struct {
	Stream io.ReadWriter
	Stderr io.Writer
	// Note is told of a wait, or of a request that was refused.
	Note func(string)
}

// tree is the volumes that an actor may write to.
type tree struct {
	*Service
	actor  *authz.Actor
	client Client
	// found are those that paths have led to, by path.
	found sync.Map
}

// SFTP serves a client until it leaves.
func (s *Service) SFTP(ctx context.Context, actor *authz.Actor, client Client) error {
	said := ""
	explain := func(cause error) {
		if cause.Error() != said {
			said = cause.Error()
			client.Note(said)
			actor.Refused(cause)
		}
	}
	session := sftpmux.Session{
		Tree: &tree{Service: s, actor: actor, client: client}, Root: transfer.Root, Explain: explain,
	}
	return session.Serve(ctx, client.Stream)
}

// Find implements sftpmux.Tree.
func (t *tree) Find(ctx context.Context, path string) (sftpmux.Place, error) {
	steps := strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
	if len(steps) == 0 {
		return t.top()
	}
	for depth := 2; depth <= min(len(steps), 3); depth++ {
		at := strings.Join(steps[:depth], "/")
		if _, isKnown := t.found.Load(at); isKnown {
			return sftpmux.Place{Volume: at, Within: "/" + strings.Join(steps[depth:], "/")}, nil
		}
	}
	env, err := t.actor.Env(steps[0], store.Write)
	if err != nil {
		return sftpmux.Place{}, err
	}
	volumes, err := t.volumesOf(ctx, target.OfEnv(env))
	if err != nil {
		return sftpmux.Place{}, err
	}
	var folder sftpmux.Place
	var all []string
	for _, v := range volumes {
		if within, isIn := strings.CutPrefix(path+"/", "/"+v.Path+"/"); isIn {
			t.found.Store(v.Path, v)
			return sftpmux.Place{Volume: v.Path, Within: "/" + strings.TrimSuffix(within, "/")}, nil
		}
		if rest, isBelow := strings.CutPrefix("/"+v.Path, path+"/"); isBelow {
			child, _, _ := strings.Cut(rest, "/")
			folder.Children = append(folder.Children, child)
		}
		all = append(all, v.Path)
	}
	if len(folder.Children) == 0 && len(steps) > 1 {
		asked := text.Shorten(strings.Join(steps[:min(len(steps), 3)], "/"), 100)
		return folder, errs.NotFound.Errorf("there is no volume %s%s", asked, text.Suggest(asked, all)).
			Hint("list them with: ssh dodo volume list %s", env.Name)
	}
	folder.Children = slices.Compact(slices.Sorted(slices.Values(folder.Children)))
	return folder, nil
}

func (t *tree) top() (folder sftpmux.Place, err error) {
	err = t.Store.View(func(tx *store.Tx) error {
		folder.Children = slices.DeleteFunc(t.actor.VisibleEnvs(tx), func(env string) bool {
			return !t.actor.Role(tx, env).Includes(store.Write)
		})
		return nil
	})
	return folder, err
}

// runOn runs a program on a volume that Find has found.
func (t *tree) runOn(ctx context.Context, path string, program transfer.Program) (int, error) {
	found, _ := t.found.Load(path)
	v, _ := found.(Volume)
	program.Stderr = t.client.Stderr
	return t.run(ctx, t.actor, v, program, t.client.Note)
}

// Serve implements sftpmux.Tree.
func (t *tree) Serve(ctx context.Context, volume string, in io.Reader, out io.Writer) error {
	command := workload.Command{Args: []string{transfer.SFTPServer}, Stdin: in, Stdout: out}
	_, err := t.runOn(ctx, volume, transfer.Program{Command: command})
	return err
}
