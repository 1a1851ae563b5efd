package envs

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"dodo/deploy/tenancy"
	"dodo/provision/authz"
	"dodo/provision/certificates"
	"dodo/provision/change"
	"dodo/provision/drift"
	"dodo/provision/jobs"
	"dodo/provision/people"
	"dodo/provision/plan"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

var sourceForm = regexp.MustCompile(`^([\w.-]+|\[[\da-fA-F:]+\])(:\d+)?$`)

// Settings are changes to an environment. What is nil or empty stays as it is.
type Settings struct {
	change.Options
	Email, Repair             *string
	AddDomains, RemoveDomains []string
	// SecondFactor is required or optional. It says who may sign in, and so is not in the repository.
	SecondFactor *string
	Granted
}

// Granted is what only server admins change. None of it is in the repository.
type Granted struct {
	Owner   *string
	Quota   store.Quota
	Sources *[]string
	// RawSockets is allow or deny, and counts for each app from its next change.
	RawSockets *string
	// Groups are the API groups of operators, and API is read or none.
	Groups *[]string
	API    *string
}

// Set changes an environment's settings.
func (s *Service) Set(ctx context.Context, actor *authz.Actor, name string, req Settings) (jobs.Job, error) {
	edit := func(draft *change.Draft) error {
		env, leaving, err := s.checkSettings(actor, name, req)
		if err != nil {
			return err
		}
		draft.Message = "Change settings"
		if len(leaving) > 0 {
			draft.Message = "Remove the domain " + strings.Join(leaving, " and ")
			if err := s.dropRecords(draft, leaving); err != nil {
				return err
			}
		}
		draft.Extra.Record = func(tx *store.Tx) error {
			req.record(tx, name)
			if req.SecondFactor != nil {
				s.People.RecordSecondFactor(tx, env, *req.SecondFactor == "required")
			}
			markLeaving(tx, name, leaving)
			return s.addDomains(tx, actor, name, req.AddDomains)
		}
		if req.Quota != (store.Quota{}) || req.Groups != nil || req.API != nil || len(req.AddDomains)+len(leaving) > 0 {
			draft.Extra.Arrange = func(title string, planned []*task.Task) *task.Task {
				return settingsTasks(title, env, len(req.AddDomains) > 0, leaving, planned)
			}
		}
		return req.write(env, draft.Tree)
	}
	return s.Changes.Apply(ctx, actor, change.Command{Target: target.EnvNamed(name), Options: req.Options, Edit: edit})
}

// settingsTasks build an environment's isolation anew, after giving any new domain its zone and certificate, and before
// clearing away those that leave.
func settingsTasks(title string, env store.Env, hasNewDomains bool, leaving []string, planned []*task.Task) *task.Task {
	root := drift.RepairTasks(title, target.OfEnv(env), planned)
	var first []*task.Task
	if hasNewDomains {
		first = append(zoneTasks(env), certificates.IssueTask(env))
	}
	if hasNewDomains || len(leaving) > 0 {
		first = append(first, certificates.DeliverTask(env))
	}
	root.Tasks = append(first, root.Tasks...)
	if len(leaving) > 0 {
		title := "Delete the zone, keys and certificates of " + strings.Join(leaving, " and ")
		root.Tasks = append(root.Tasks, removeDomainStep.Step(title, domainsRef{target.RefTo(env), leaving}))
	}
	return root
}

func (s *Service) checkSettings(
	actor *authz.Actor, name string, req Settings,
) (found store.Env, leaving []string, err error) {
	err = actor.ViewEnv(name, store.Admin, func(tx *store.Tx, env store.Env) error {
		found = env
		if err := req.check(tx, actor); err != nil {
			return err
		}
		if err := req.checkGroupsUnused(tx, env); err != nil {
			return err
		}
		leaving, err = checkRemovable(tx, env, req.RemoveDomains)
		if err != nil {
			return err
		}
		env.More = slices.DeleteFunc(slices.Clone(env.More), func(domain string) bool {
			return slices.Contains(leaving, domain)
		})
		env.Leaving = slices.Concat(env.Leaving, leaving)
		_, err = s.withDomains(tx, actor, env, req.AddDomains)
		return err
	})
	return found, leaving, err
}

// write puts the settings that are in the repository there.
func (req Settings) write(env store.Env, tree *repo.Tree) error {
	_, doc, err := plan.ReadSettings(env, tree)
	if err != nil || req.Email == nil && req.Repair == nil {
		return err
	}
	if req.Email != nil {
		if err := doc.Set([]string{"email"}, *req.Email); err != nil {
			return err
		}
	}
	if req.Repair != nil {
		if err := doc.Set([]string{"repair"}, *req.Repair); err != nil {
			return err
		}
	}
	return change.WriteDoc(tree, plan.SettingsPath, doc)
}

func (g Granted) check(tx *store.Tx, actor *authz.Actor) error {
	if g == (Granted{}) {
		return nil
	}
	if err := actor.NeedAdminIn(tx); err != nil {
		return err
	}
	for _, host := range g.sources() {
		if !sourceForm.MatchString(host) {
			return errs.Invalid.Errorf("%q is not a source", text.Shorten(host, 80)).
				Hint("write it as HOST or HOST:PORT")
		}
	}
	for _, group := range g.groups() {
		if err := tenancy.CheckGroup(group); err != nil {
			return err
		}
	}
	if _, err := tenancy.QuotaOf(g.Quota); err != nil || g.Owner == nil {
		return err
	}
	_, err := people.FindUser(tx, actor, *g.Owner)
	return err
}

// sources leaves out the empty ones, by which a command gives none.
func (g Granted) sources() []string {
	if g.Sources == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(*g.Sources), func(host string) bool { return host == "" })
}

// checkGroupsUnused refuses to take back one of which an app has objects, as nothing could then change or remove them.
func (g Granted) checkGroupsUnused(tx *store.Tx, env store.Env) error {
	if g.Groups == nil {
		return nil
	}
	for _, app := range target.Apps(tx, target.OfEnv(env)) {
		for _, o := range app.Release {
			group, _, _ := strings.Cut(o.APIVersion, "/")
			if slices.Contains(env.Allowed.Groups, group) && !slices.Contains(g.groups(), group) {
				return errs.Conflict.Errorf("%s has %s, which is of %s", app.Name, o, group).
					Hint("remove that app first, or name the group again with --allow-kinds")
			}
		}
	}
	return nil
}

func (g Granted) groups() []string {
	given := slices.Compact(slices.Sorted(slices.Values(*cmp.Or(g.Groups, new([]string)))))
	return slices.DeleteFunc(given, func(group string) bool { return group == "" || group == "none" })
}

func (g Granted) record(tx *store.Tx, name string) {
	if g.Owner != nil {
		people.SetOwner(tx, name, *g.Owner)
	}
	store.Envs.Edit(tx, name, func(env *store.Env) {
		env.Quota = g.Quota.Or(env.Quota)
		if g.RawSockets != nil {
			env.RawSockets = *g.RawSockets == "allow"
		}
		if g.Groups != nil {
			env.Allowed.Groups = g.groups()
		}
		if g.API != nil {
			env.Allowed.ReadAPI = *g.API == "read"
		}
		if g.Sources != nil {
			env.Sources = g.sources()
		}
	})
}
