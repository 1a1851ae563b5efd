package change

import (
	"dodo/provision/plan"
	"dodo/provision/source"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/yamldoc"
)

// Draft is a target's files while a command edits them.
type Draft struct {
	// Snapshot is what the command starts from.
	target.Snapshot
	Options
	// Tree has the files to edit, and Charts finds the charts that they name.
	Tree   *repo.Tree
	Charts source.Finder

	// Message is the commit's.
	Message string
	// Intent and Extra are for a command that wants more than its files say.
	Intent plan.Intent
	Extra  Extra
}

// Extra is a command's own part in its job. Each field may be nil.
type Extra struct {
	// Record makes the command's changes to the store, in the transaction that starts the job.
	Record func(*store.Tx) error
	// Arrange returns the job's tasks, with the plan's among them.
	Arrange func(title string, planned []*task.Task) *task.Task
	// Started is told the job's ID, in that same transaction.
	Started func(tx *store.Tx, job string)
}

// For returns a draft of the same files for another target of their repository.
func (d *Draft) For(at target.Target) *Draft {
	other := *d
	other.Target, other.Charts.Target = at, at
	return &other
}

// ChartsIn finds the charts that another tree's files name.
func (d *Draft) ChartsIn(tree *repo.Tree) source.Finder {
	charts := d.Charts
	charts.Tree = tree
	return charts
}

// WriteDoc puts a YAML document into a tree.
func WriteDoc(tree *repo.Tree, path string, doc *yamldoc.Doc) error {
	data, err := doc.Bytes()
	if err != nil {
		return err
	}
	tree.Write(path, data)
	return nil
}

func (d *Draft) dryRun(planned plan.Plan) DryRun {
	shown := DryRun{
		Message: d.Message, Files: append([]string{}, d.Tree.Changed(d.Head)...),
		Apps: map[string]string{}, Objects: map[string][]string{},
		Services: map[string][]plan.Service{}, Costs: map[string]plan.Cost{},
	}
	for name, summary := range planned.Summaries {
		shown.Objects[name], shown.Costs[name] = summary.Objects, summary.Cost
		if summary.Services != nil {
			shown.Services[name] = summary.Services
		}
		file, _ := d.Tree.Read(d.Target.AppFile(d.Tree, name)) // the plan has read it
		shown.Apps[name] = string(file)
	}
	return shown
}
