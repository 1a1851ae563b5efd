package plan

import (
	"cmp"

	"dodo/provision/domains"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/errs"
	"dodo/store/util/text"
	"dodo/store/util/yamldoc"
)

// SettingsPath is the file that holds an environment's settings.
const SettingsPath = "env.yaml"

const (
	repairOn     = "on"
	repairPaused = "paused"
)

// Settings is the content of that file.
type Settings struct {
	Domain string `yaml:"domain"`
	Email  string `yaml:"email"`
	Repair string `yaml:"repair"`
}

// ReadSettings reads and checks those in a tree.
func ReadSettings(env store.Env, tree *repo.Tree) (s Settings, doc *yamldoc.Doc, err error) {
	if !tree.Has(SettingsPath) {
		return s, nil, &yamldoc.Error{File: SettingsPath, Cause: "the file is missing; restore it", Hint: "restore it"}
	}
	data, err := tree.Read(SettingsPath)
	if err != nil {
		return s, nil, err
	}
	doc, err = yamldoc.Parse(SettingsPath, data)
	if err != nil {
		return s, nil, err
	}
	if err := doc.Decode(&s); err != nil {
		return s, nil, err
	}
	s.Domain, _ = domains.Normalize(s.Domain) // what is no domain is not the environment's
	if s.Domain != env.Domain {
		cause := errs.Invalid.Errorf("the domain is %s, and a push cannot change it", env.Domain)
		return s, doc, doc.Wrap([]string{"domain"}, cause.Hint("restore this line"))
	}
	if err := domains.CheckEmail(s.Email); err != nil {
		return s, doc, doc.Wrap([]string{"email"}, err)
	}
	s.Repair = cmp.Or(s.Repair, repairOn)
	if s.Repair != repairOn && s.Repair != repairPaused {
		return s, doc, doc.Errorf([]string{"repair"}, "repair is either on or paused, not %q",
			text.Shorten(s.Repair, 30))
	}
	return s, doc, nil
}

// checkSettings reads the tree's settings, which only an environment's admin may change.
func (p *planning) checkSettings(env store.Env) (Settings, error) {
	now, doc, err := ReadSettings(env, p.Tree)
	if err != nil || p.Role == store.Admin || p.Tree.Hash(SettingsPath) == p.Head.Hash(SettingsPath) {
		return now, err
	}
	before, _, _ := ReadSettings(env, p.Head) // it was checked when it was accepted
	if now == before {
		return now, nil
	}
	key := "email"
	if now.Email == before.Email {
		key = "repair"
	}
	cause := errs.Denied.Errorf("changing %s needs admin access to %s", key, env.Name)
	return now, doc.Wrap([]string{key}, cause.Hint("undo that, or ask one of its admins"))
}
