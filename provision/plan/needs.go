package plan

import (
	"slices"
	"strings"

	"dodo/provision/release"
	"dodo/provision/task"
	"dodo/store/util/errs"
)

// checkNeeds sees that each of a cluster's apps has those that it needs, and that none needs itself.
func (p *planning) checkNeeds(names []string) (mistakes []error) {
	needs := map[string][]string{}
	for name, record := range p.Apps {
		needs[name] = record.Desired.Needs
	}
	for _, ref := range p.plan.Install {
		needs[ref.App] = ref.Revision.Needs
	}
	p.plan.needs = needs
	for _, name := range names {
		for _, needed := range needs[name] {
			if !slices.Contains(names, needed) {
				mistakes = append(mistakes, errs.Conflict.
					Errorf("%s needs %s, which cluster %s would not have", name, needed, p.Target).
					Hint("keep or install that one, or remove %s first", name))
			}
		}
		if depth(needs, name, nil) < 0 {
			return append(mistakes, errs.Invalid.
				Errorf("%s needs itself, by way of %s", name, strings.Join(needs[name], " or ")).
				Hint("remove one of these needs"))
		}
	}
	return mistakes
}

// depth is the length of the longest chain of needs from an app, or -1 if that has a loop.
func depth(needs map[string][]string, name string, above []string) (deepest int) {
	if slices.Contains(above, name) {
		return -1
	}
	for _, needed := range needs[name] {
		below := depth(needs, needed, append(above, name))
		if below < 0 {
			return -1
		}
		deepest = max(deepest, below+1)
	}
	return deepest
}

// inOrderOfNeeds puts the tasks of apps that need one another in a row, and leaves the rest side by side.
func (p Plan) inOrderOfNeeds(all []appTask) (tasks []*task.Task) {
	changes := func(name string) bool { return slices.ContainsFunc(all, func(t appTask) bool { return t.app == name }) }
	var row []appTask
	for _, t := range all {
		if outside := slices.DeleteFunc(slices.Clone(p.needs[t.app]), changes); len(outside) > 0 && !t.removes {
			t.task.Tasks = slices.Insert(t.task.Tasks, 0, release.AwaitNeedsTask(p.Target, outside))
		}
		isNeeded := slices.ContainsFunc(all, func(other appTask) bool {
			return slices.Contains(p.needs[other.app], t.app)
		})
		if len(p.needs[t.app]) > 0 || isNeeded {
			row = append(row, t)
		} else {
			tasks = append(tasks, t.task)
		}
	}
	// Removals come first, and each before that of what it needs.
	rank := func(t appTask) int {
		if t.removes {
			return -1 - depth(p.needs, t.app, nil)
		}
		return depth(p.needs, t.app, nil)
	}
	slices.SortStableFunc(row, func(a, b appTask) int { return rank(a) - rank(b) })
	if len(row) > 1 {
		return append(tasks, task.Sequence("In the order of their needs", tasksOf(row)...))
	}
	return append(tasks, tasksOf(row)...)
}
