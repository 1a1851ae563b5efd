package plan

import (
	"slices"

	"dodo/apps"
	"dodo/apps/builtin/auth"
	"dodo/apps/builtin/vpn"
	"dodo/provision/appbackup"
	"dodo/provision/appdata"
	"dodo/provision/links"
	"dodo/provision/release"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
)

// appTask is all the work for one app. It has a claim of its own, so that an app that is stuck holds up no other.
type appTask struct {
	app     string
	removes bool
	task    *task.Task
}

func tasksOf(all []appTask) (tasks []*task.Task) {
	for _, t := range all {
		tasks = append(tasks, t.task)
	}
	return tasks
}

func (p Plan) appTasks(tx *store.Tx) (all []appTask) {
	for _, name := range p.Remove {
		purge := is[Purge](p.intentOfRemoval(name))
		all = append(all, appTask{name, true, release.RemoveTasks(tx, target.RefToApp(p.Target, name), purge)})
	}
	for _, ref := range slices.Concat(p.Install, p.Rebuild) {
		record, _ := store.Apps.Get(tx, ref.Key())
		steps := release.InstallTasks(ref, record)
		if restore, ok := forApp(p.Intent, ref.App).(Restore); ok {
			steps.Title = "Restore " + ref.App
			// The first step of a compose file finds the volumes that its images ask for.
			at := 0
			if ref.Revision.Compose {
				at = 1
			}
			steps.Tasks = slices.Insert(steps.Tasks, at, appbackup.RestoreTask(ref, restore.Staged))
		}
		if !ref.Revision.Stopped && len(links.Clients(tx, ref)) > 0 {
			steps.Tasks = append(steps.Tasks, release.RenewTask(ref))
		}
		all = append(all, appTask{ref.App, false, steps})
	}
	for _, amendment := range p.Amend {
		all = append(all, appTask{amendment.App, false, release.AmendTasks(amendment)})
	}
	return all
}

// intentOfRemoval has a preview's data go with it, however it is removed.
func (p Plan) intentOfRemoval(name string) Intent {
	if apps.OwnerOf(name) != name {
		return Purge{App: name}
	}
	return forApp(p.Intent, name)
}

// Tasks carry the plan out, side by side: one for each app or, in the infra repository, one for each cluster, so that
// a cluster that is down holds up no other.
func (p Plan) Tasks(tx *store.Tx) []*task.Task {
	tasks := tasksOf(p.appTasks(tx))
	for _, part := range p.Clusters {
		title := "Infrastructure apps of " + part.Target.Cluster()
		tasks = append(tasks, task.Together(title, part.inOrderOfNeeds(part.appTasks(tx))...))
	}
	return tasks
}

// parts are the plans that name apps: each cluster's, and this one.
func (p Plan) parts() []Plan { return slices.Concat(p.Clusters, []Plan{p}) }

// Pin gives the plan's revisions the commit that its tree has become.
func (p Plan) Pin(commit string) {
	for _, part := range p.parts() {
		for i := range part.Install {
			part.Install[i].Revision.Commit = commit
		}
		for i := range part.Amend {
			part.Amend[i].Revision.Commit = commit
		}
	}
}

// Apps lists those that get a task.
func (p Plan) Apps() (changed, removed []target.AppRef) {
	for _, part := range p.parts() {
		changed = append(changed, part.Install...)
		for _, amendment := range part.Amend {
			changed = append(changed, amendment.AppRef)
		}
		for _, name := range part.Remove {
			removed = append(removed, target.RefToApp(part.Target, name))
		}
	}
	return changed, removed
}

// Record notes what each app should now be, and the job that brings it there.
func (p Plan) Record(tx *store.Tx, job string) {
	for _, part := range p.parts() {
		part.recordApps(tx, job)
	}
}

func (p Plan) recordApps(tx *store.Tx, job string) {
	env, isEnv := p.Target.(target.Env)
	want := func(ref target.AppRef, intent Intent) {
		record, _ := store.Apps.Get(tx, ref.Key())
		record.Name = ref.App
		record.Want(ref.Revision, job)
		record.PlanData(dataPlan(intent, ref.App), job, p.Target.Revision())
		if isEnv && ref.Revision.Access.Private && !record.Address.IsValid() {
			record.Address = vpn.AppAddress(tx, env.Record)
		}
		store.Apps.Put(tx, ref.Key(), record)
	}
	for _, name := range p.Remove {
		ref := target.RefToApp(p.Target, name)
		appdata.RecordKept(tx, ref.Key())
		if isEnv {
			auth.ForgetClient(tx, env.Record, name)
			store.ForgetAppAccess(tx, env.Record.Name, name)
		}
		want(ref, p.intentOfRemoval(name))
	}
	for _, ref := range p.Install {
		want(ref, p.Intent)
	}
	for _, ref := range p.Rebuild {
		store.Apps.Edit(tx, ref.Key(), func(record *store.App) {
			record.Amend(record.Desired, nil, job)
			record.PlanData(dataPlan(p.Intent, ref.App), job, p.Target.Revision())
		})
	}
	for _, m := range p.Amend {
		store.Apps.Edit(tx, m.Key(), func(record *store.App) { record.Amend(m.Revision, m.Secrets, job) })
	}
}
