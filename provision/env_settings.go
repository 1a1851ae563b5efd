package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/mail"
	"regexp"
	"slices"

	"dodo/deploy/tenancy"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/text"
	"dodo/store/util/yamldoc"
)

const (
	settingsPath = "env.yaml"
	repairOn     = "on"
	repairPaused = "paused"
)

// settings is the content of env.yaml.
type settings struct {
	Domain string `yaml:"domain"`
	Email  string `yaml:"email"`
	Repair string `yaml:"repair"`
}

func readSettings(env store.Env, tree *repo.Tree) (s settings, doc *yamldoc.Doc, err error) {
	if !tree.Has(settingsPath) {
		return s, nil, &yamldoc.Error{File: settingsPath, Cause: "the file is missing; restore it"}
	}
	data, err := tree.Read(settingsPath)
	if err == nil {
		doc, err = yamldoc.Parse(settingsPath, data)
	}
	if err == nil {
		err = doc.Decode(&s)
	}
	if err != nil {
		return s, nil, err
	}
	if s.Domain, _ = normalizeDomain(s.Domain); s.Domain != env.Domain {
		return s, doc, doc.Errorf([]string{"domain"}, "the domain is %s, and a push cannot change it; restore this line", env.Domain)
	}
	if err := CheckEmail(s.Email); err != nil {
		return s, doc, doc.Errorf([]string{"email"}, "%v", err)
	}
	if s.Repair = cmp.Or(s.Repair, repairOn); s.Repair != repairOn && s.Repair != repairPaused {
		return s, doc, doc.Errorf([]string{"repair"}, "repair is either on or paused, not %q", text.Shorten(s.Repair, 30))
	}
	return s, doc, nil
}

// checkSettings reads a tree's settings, which only an environment's admin may change.
func checkSettings(ws *workspace, tree *repo.Tree) (settings, error) {
	now, doc, err := readSettings(ws.site.env, tree)
	if err != nil || ws.role == store.Admin || tree.Hash(settingsPath) == ws.head.Hash(settingsPath) {
		return now, err
	}
	before, _, _ := readSettings(ws.site.env, ws.head) // it was checked when it was accepted
	key := "email"
	if now.Email == before.Email {
		key = "repair"
	}
	if now != before {
		return now, doc.Errorf([]string{key}, "changing %s needs admin access to %s; undo that, or ask one of its admins", key, ws.site.env.Name)
	}
	return now, nil
}

// EnvSettings are changes to an environment. What is nil or empty stays as it is.
type EnvSettings struct {
	Options
	Email, Repair *string
	AddDomains    []string
	Granted
}

// Granted is what only server admins change. None of it is in the repository.
type Granted struct {
	Owner   *string
	Quota   store.Quota
	Sources *[]string
}

// SetEnv changes an environment's settings.
func (a *Actor) SetEnv(ctx context.Context, name string, req EnvSettings) (Job, error) {
	return a.edit(ctx, name, req.Options, func(ws *workspace, tree *repo.Tree) (string, error) {
		err := a.store.View(func(tx *store.Tx) error {
			env, err := a.envIn(tx, name, store.Admin)
			if err != nil {
				return err
			}
			if req.Granted != (Granted{}) {
				if err := a.checkGranted(tx, req.Granted); err != nil {
					return err
				}
			}
			_, err = a.withDomains(tx, env, req.AddDomains)
			return err
		})
		if err != nil {
			return "", err
		}
		if len(req.AddDomains) > 0 {
			ws.domain = req.AddDomains[0] // the job sees to all of the environment's domains
		}
		ws.walls = req.Quota != store.Quota{} || ws.domain != ""
		ws.also = func(tx *store.Tx) error {
			req.record(tx, name)
			return a.addDomains(tx, name, req.AddDomains)
		}
		return "Change settings", req.write(ws.site.env, tree)
	})
}

// maxDomains bounds the orders that one environment can put on the server's account.
const maxDomains = 10

// addDomains reserves further domains for an environment.
func (a *Actor) addDomains(tx *store.Tx, name string, domains []string) error {
	before, _ := store.Envs.Get(tx, name)
	env, err := a.withDomains(tx, before, domains)
	if err != nil {
		return err
	}
	store.Envs.Put(tx, name, env)
	for _, domain := range env.More[len(before.More):] {
		store.Domains.Put(tx, store.DomainKey(domain), name)
	}
	return nil
}

// withDomains returns an environment as it would be with further domains, if it may have them all.
func (a *Actor) withDomains(tx *store.Tx, env store.Env, typed []string) (store.Env, error) {
	for _, name := range typed {
		domain, err := normalizeDomain(name)
		if err != nil {
			return env, err
		}
		if slices.Contains(env.Domains(), domain) {
			continue
		}
		if err := a.checkFurtherDomain(tx, env, domain); err != nil {
			return env, err
		}
		env.More = append(env.More, domain)
	}
	return env, nil
}

func (a *Actor) checkFurtherDomain(tx *store.Tx, env store.Env, domain string) error {
	if len(env.Domains()) >= maxDomains {
		return fmt.Errorf("an environment may have %d domains at most; create another environment", maxDomains)
	}
	user, _ := a.current(tx)
	if err := cmp.Or(a.mayUseDomain(user, domain), a.checkDomain(tx, domain, user.Admin && env.Owner == user.Name)); err != nil {
		return err
	}
	for _, own := range env.Domains() {
		if isInside(own, domain) || isInside(domain, own) {
			return fmt.Errorf("%s has %s, and of two domains of an environment one may not lie inside the other; "+
				"give it an environment of its own: ssh dodo env create --domain %s", env.Name, own, domain)
		}
	}
	return nil
}

var sourceForm = regexp.MustCompile(`^([\w.-]+|\[[\da-fA-F:]+\])(:\d+)?$`)

func (a *Actor) checkGranted(tx *store.Tx, g Granted) error {
	if err := a.needAdmin(tx); err != nil {
		return err
	}
	_, err := tenancy.QuotaOf(g.Quota)
	if g.Owner != nil && err == nil {
		_, err = a.findUser(tx, *g.Owner)
	}
	for _, source := range *cmp.Or(g.Sources, new([]string)) {
		if source != "" && !sourceForm.MatchString(source) {
			return fmt.Errorf("%q is not a source; write it as HOST or HOST:PORT", text.Shorten(source, 80))
		}
	}
	return err
}

func (g Granted) record(tx *store.Tx, name string) {
	if g.Owner != nil {
		setOwner(tx, name, *g.Owner)
	}
	store.Envs.Edit(tx, name, func(env *store.Env) {
		q, old := g.Quota, env.Quota
		env.Quota = store.Quota{
			CPU: cmp.Or(q.CPU, old.CPU), Memory: cmp.Or(q.Memory, old.Memory), Storage: cmp.Or(q.Storage, old.Storage),
			Pods: cmp.Or(q.Pods, old.Pods), Disk: cmp.Or(q.Disk, old.Disk),
		}
		if g.Sources != nil {
			env.Sources = slices.DeleteFunc(*g.Sources, func(source string) bool { return source == "" })
		}
	})
}

func (req EnvSettings) write(env store.Env, tree *repo.Tree) error {
	_, doc, err := readSettings(env, tree)
	if err != nil || req.Email == nil && req.Repair == nil {
		return err
	}
	if req.Email != nil {
		err = doc.Set([]string{"email"}, *req.Email)
	}
	if req.Repair != nil {
		err = errors.Join(err, doc.Set([]string{"repair"}, *req.Repair))
	}
	return errors.Join(err, writeDoc(tree, settingsPath, doc))
}

// CheckEmail refuses what is neither empty nor a bare address.
func CheckEmail(email string) error {
	if parsed, err := mail.ParseAddress(email); email != "" && (err != nil || parsed.Address != email) {
		return fmt.Errorf("%q is not an email address; write it like ana@example.org", text.Shorten(email, 80))
	}
	return nil
}
