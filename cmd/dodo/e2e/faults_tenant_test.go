package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
)

// facts are what an environment holds: "env" if it exists, "app/NAME" with its
// message, "port/NAME" if that app publishes one, "txt/NAME", "secret", and "draft" for a branch.
type facts map[string]string

// with returns the facts after a change, in which an empty value removes one.
func (f facts) with(change facts) facts {
	next := facts{}
	if value, ok := change["env"]; !ok || value != "" {
		maps.Copy(next, f)
		maps.Copy(next, change)
		maps.DeleteFunc(next, func(_, value string) bool { return value == "" })
	}
	return next
}

// tenant changes one environment, and knows what must be in it.
type tenant struct {
	*rig
	name   string
	random *rand.Rand
	// confirmed has been acknowledged. unconfirmed, unless nil, also has a change whose answer was lost.
	confirmed, unconfirmed facts
	// readOnly keeps it out of the random changes.
	readOnly bool
}

func (r *rig) newTenant() *tenant {
	n := len(r.tenants) + 1
	t := &tenant{
		rig:       r,
		name:      fmt.Sprint(r.prefix, n),
		random:    rand.New(rand.NewPCG(r.seed, uint64(n))),
		confirmed: facts{},
	}
	r.tenants = append(r.tenants, t)
	return t
}

// populate starts dodo, with some environments.
func (r *rig) populate(envs int) {
	r.start()
	for range envs {
		r.check(r.newTenant().create())
	}
	r.verify()
}

// change runs a script, in which ENV is the environment. After an error, verify must come next.
func (t *tenant) change(change facts, format string, args ...any) error {
	t.unconfirmed = t.confirmed.with(change)
	if err := t.shell(strings.ReplaceAll(format, "ENV", t.name), args...); err != nil {
		return err
	}
	t.confirmed, t.unconfirmed = t.unconfirmed, nil
	t.acknowledged.Add(1)
	return nil
}

func (t *tenant) value() string { return fmt.Sprint("v", t.random.Uint32()) }

func (t *tenant) create() error {
	return t.change(facts{"env": "yes"}, "rm -rf ENV; ssh dodo env create ENV --detach")
}

func (t *tenant) delete() error {
	return t.change(facts{"env": ""}, "ssh dodo env delete ENV --confirm ENV --detach")
}

func (t *tenant) install(app string) error {
	v := t.value()
	return t.change(facts{"app/" + app: v, "port/" + app: "yes"},
		"ssh dodo app install ENV hello --name %s --set replicas=0 --set message=%s --publish tcp:80 --detach", app, v)
}

func (t *tenant) update(app, flags string) error {
	v := t.value()
	return t.change(facts{"app/" + app: v}, "ssh dodo app update ENV %s --set message=%s %s", app, v, flags)
}

func (t *tenant) remove(app string) error {
	return t.change(facts{"app/" + app: "", "port/" + app: ""}, "ssh dodo app remove ENV %s --purge --detach", app)
}

func (t *tenant) setSecret() error {
	v := t.value()
	return t.change(facts{"secret": v}, "printf %s | ssh dodo secret set ENV token --detach", v)
}

func (t *tenant) toggleRecord(name string) error {
	v := t.value()
	if t.confirmed["txt/"+name] == "" {
		return t.change(facts{"txt/" + name: v}, "ssh dodo dns add ENV %s TXT %s --detach", name, v)
	}
	return t.change(facts{"txt/" + name: ""}, "ssh dodo dns remove ENV %s TXT --detach", name)
}

// pull brings the clone, which is named as the environment, up to date.
const pull = `
	[ -d ENV/.git ] || git init -q -b main ENV
	cd ENV
	git fetch -q --prune dodo:ENV '+refs/heads/*:refs/remotes/dodo/*'
	git reset -q --hard dodo/main
	git clean -qfd
`

// push writes one app's file, and deletes another's, in one commit.
func (t *tenant) push(app, gone string) error {
	v := t.value()
	const script = pull + `
		mkdir -p apps
		rm -f apps/%s.yaml
		printf 'source: hello\nvalues:\n  replicas: 0\n  message: %s\n' >apps/%s.yaml
		push . Change -q -o detach dodo:ENV main`
	change := facts{"app/" + app: v, "port/" + app: "", "app/" + gone: "", "port/" + gone: ""}
	return t.change(change, script, gone, v, app)
}

// pushDraft pushes a branch, with so many files that git keeps them as a pack.
func (t *tenant) pushDraft() error {
	const script = pull + `
		for n in $(seq 120); do echo %s $n >file$n; done
		push . %[1]s -q --force dodo:ENV HEAD:refs/heads/drafts/one`
	v := t.value()
	return t.change(facts{"draft": v}, script, v)
}

// dropDraft deletes that branch, which has dodo run git gc.
func (t *tenant) dropDraft() error {
	return t.change(facts{"draft": ""}, "git -C ENV push -q dodo:ENV :refs/heads/drafts/one")
}

func (t *tenant) changeAtRandom() error {
	n := t.random.IntN(3)
	app, other := fmt.Sprint("a", n), fmt.Sprint("a", (n+1)%3)
	switch roll := t.random.IntN(100); {
	case t.confirmed["env"] == "":
		return t.create()
	case roll < 1 && !t.keepEnvs:
		return t.delete()
	case roll < 6 && t.confirmed["draft"] == "":
		return t.pushDraft()
	case roll < 6:
		return t.dropDraft()
	case roll < 25:
		return t.push(app, other)
	case roll < 40:
		return t.toggleRecord(fmt.Sprint("t", n))
	case roll < 48:
		return t.setSecret()
	case t.confirmed["app/"+app] == "":
		return t.install(app)
	case roll < 65:
		return t.remove(app)
	case roll < 80:
		return t.update(app, "")
	default:
		return t.update(app, "--detach")
	}
}

// changeDuring has all tenants make random changes while fault runs. None may fail,
// unless fault has called allowFailures.
func (r *rig) changeDuring(fault func(allowFailures func())) {
	var all sync.WaitGroup
	var over, mayFail atomic.Bool
	for _, t := range r.tenants {
		if !t.readOnly {
			all.Go(func() { t.keepChanging(&over, &mayFail) })
		}
	}
	defer all.Wait()
	defer over.Store(true)
	fault(func() { mayFail.Store(true) })
}

// keepChanging makes one random change, and then more until over is set.
func (t *tenant) keepChanging(over, mayFail *atomic.Bool) {
	for {
		err := t.changeAtRandom()
		if err != nil && !mayFail.Load() {
			t.Error(err)
		}
		// A deletion is the last change, as the name is not free until it has ended.
		if t.unconfirmed != nil || t.confirmed["env"] == "" || over.Load() {
			return
		}
	}
}
