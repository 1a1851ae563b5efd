package appedit

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"dodo/apps"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

func (e *Editor) setProcesses(s ImageSettings) error {
	commands := e.Commands()
	for _, assignment := range s.Processes {
		name, command, ok := strings.Cut(assignment, "=")
		if !ok || name == apps.ReleaseProcess {
			return errs.Invalid.Errorf("a --process is NAME=COMMAND").
				Hint("write it like worker='python worker.py', or worker= to remove it; a release has --release")
		}
		if err := apps.CheckProcessName("process", name); err != nil {
			return err
		}
		commands[name] = command
		if err := e.setCommand([]string{"processes", name, "command"}, command); err != nil {
			return err
		}
	}
	if s.Release != "" {
		if err := e.setCommand([]string{"release"}, s.Release); err != nil {
			return err
		}
	}
	for _, assignment := range s.Scale {
		if err := e.scale(assignment, commands); err != nil {
			return err
		}
	}
	return nil
}

func (e *Editor) setCommand(path []string, command string) error {
	if command = strings.TrimSpace(command); command == "" || command == None {
		return e.set(path, nil)
	}
	return e.set(path, command)
}

func (e *Editor) scale(assignment string, commands map[string]string) error {
	name, typed, _ := strings.Cut(assignment, "=")
	count, err := strconv.ParseUint(typed, 10, 16)
	if err != nil {
		return errs.Invalid.Errorf("%q is not PROCESS=NUMBER", text.Shorten(assignment, 60)).Hint("write it like web=2")
	}
	isWeb := name == apps.WebProcess && e.HasWeb()
	// Until its first push, nobody knows what an app's Procfile has.
	awaitsCode := e.Build != nil && e.Image == nil && apps.CheckProcessName("process", name) == nil
	if !isWeb && (commands[name] == "" && !awaitsCode || name == apps.ReleaseProcess) {
		var names []string
		for _, process := range e.Processes() {
			names = append(names, process.Name)
		}
		return errs.NotFound.Errorf("%s has no process %q%s",
			e.Name, text.Shorten(name, 40), text.Suggest(name, names)).
			Hint("it has %s; add one in its Procfile, or with --process", strings.Join(names, ", "))
	}
	if isWeb {
		return e.set([]string{"replicas"}, count)
	}
	return e.set([]string{"processes", name, "replicas"}, count)
}

// SetCron adds a cron job to the app or, with none, removes it.
func (e *Editor) SetCron(name string, job *apps.Cron) error {
	if !e.RunsImage() {
		return errs.Invalid.Errorf("%s comes from a chart, and dodo adds cron jobs only to code and to images", e.Name).
			Hint("run the command in an app of its own: %s NAME --image IMAGE --replicas 0", e.Target.Command("run"))
	}
	e.Doc.Delete("values", "cron", name)
	if job == nil {
		return e.write()
	}
	_, err := job.Next(time.Now())
	if err := errors.Join(apps.CheckProcessName("cron job", name), err); err != nil {
		return err
	}
	if err := e.set([]string{"cron", name}, job); err != nil {
		return err
	}
	return e.write()
}

func (e *Editor) setLinks(ctx context.Context, s ImageSettings) error {
	for _, server := range s.Unlink {
		if !e.Doc.Delete("links", server) {
			return errs.NotFound.Errorf("%s has no link to %q", e.Name, text.Shorten(server, 60)).
				Hint("see its links with: %s %s", e.Target.Command("status"), e.Name)
		}
		e.draft.Notef("the database of %s stays in %s, until one of the two is purged", e.Name, server)
	}
	for _, typed := range s.Links {
		server, variable, _ := strings.Cut(typed, ":")
		link, err := e.service.Loader.FindLink(ctx, e.draft.Charts, e.draft.Apps, server)
		if err != nil {
			return err
		}
		if err := e.Doc.Set([]string{"links", server}, cmp.Or(variable, e.Links[server], link.Variable)); err != nil {
			return err
		}
	}
	return nil
}
