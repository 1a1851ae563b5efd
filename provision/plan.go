package provision

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"dodo/apps"
	"dodo/apps/builtin/dns"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/guard"
	"dodo/store/util/yamldoc"
)

// change is what a commit asks of a site.
type change struct {
	site     site
	commit   string
	title    string
	timeout  time.Duration
	install  []appRef
	amend    []amendment
	remove   []string
	settings settings
	// rebuild are releases that a cluster has lost, and that come back while a failed change goes on waiting.
	rebuild []appRef
	// zone is set if dns.zone has changed.
	zone *dns.File
	// tree is the commit's, with any secrets that were generated for it.
	tree *repo.Tree
	// objects are those of each app to install.
	objects map[string][]string
	// parts are the changes of each cluster, in the infra repository. needs are those of a part's apps.
	parts []change
	needs map[string][]string
	intent
}

// intent is what a command wants beyond the files that it changes.
type intent struct {
	// again is an app that gets a task even if its file does not change.
	again string
	// amends means that again's task is for the release that runs, and retries no change that has failed.
	amends bool
	// rollsBack means that the files are those of an earlier commit.
	rollsBack bool
	// secret is one that is set, perhaps to the value that git has and a running release has not.
	secret string
	// reusesData gives again the volumes that are kept under its name, whatever wrote them.
	reusesData bool
	// purge deletes the data of the app that is removed.
	purge bool
	// spool is a backup that fills the app's volumes before it is installed.
	spool string
	// givesUp drops the app's restore or purge that failed.
	givesUp bool
	// also runs in the transaction that starts the job.
	also func(*store.Tx) error
	// domain is one that is added, and gets its zone and certificate.
	domain string
	// walls have changed, and are built anew.
	walls bool
	// empty lets the app start without the data that it has lost.
	empty bool
	// cluster is one as it is about to be. behindOn names one whose unapplied apps are tried again.
	cluster  *store.Cluster
	behindOn string
	// first is a sequence, at whose end the tasks of the infrastructure apps go.
	first *task.Task
}

type planOptions struct {
	// accepted is for a commit that is on main already, so nothing refuses it.
	accepted bool
}

// maxReported is as many mistakes as anybody reads at once.
const maxReported = 10

// plan checks a tree, and finds what it changes from the workspace's head.
func (s *Service) plan(ctx context.Context, ws *workspace, tree *repo.Tree, opts planOptions) (c change, err error) {
	c = change{site: ws.site, tree: tree, objects: map[string][]string{}, intent: ws.intent}
	changed := tree.Changed(ws.head)
	errs := s.checkSecrets(ws.site.env, tree, changed)
	if slices.Contains(changed, zonePath) {
		if c.zone, err = s.readZoneOf(ws.site, tree, opts.accepted || ws.rollsBack); err != nil {
			c.zone, errs = nil, append(errs, err)
		}
	}
	if ws.site.isInfra() {
		errs = append(errs, s.planInfra(ctx, ws, &c, changed, opts)...)
	} else {
		errs = append(errs, s.planEnv(ctx, ws, &c, changed, opts)...)
	}
	if opts.accepted {
		return c, nil
	}
	return c, report(errs)
}

func (s *Service) planEnv(ctx context.Context, ws *workspace, c *change, changed []string, opts planOptions) []error {
	names, errs := appNames(ws.site.appDir(), c.tree)
	var err error
	c.settings, err = checkSettings(ws, c.tree)
	foreign, failed := s.foreignDomains(ws.site.env.Domains())
	candidates := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !ws.mayChange(name, changed) })
	changing, failures := s.planApps(ctx, ws, c, names, candidates, opts)
	return slices.Concat(errs, []error{err, failed}, failures,
		checkAddresses(ws, names, changing, foreign), checkCookies(ws, names, changing), checkSignIn(ws, changing),
		[]error{s.checkPorts(ws, changing)})
}

// planApps finds which of the candidates change, and which apps are no longer among the names.
func (s *Service) planApps(ctx context.Context, ws *workspace, c *change, names, candidates []string, opts planOptions) (changing []*app, failures []error) {
	loaded, failures := s.loadAll(ctx, ws, c.tree, candidates, opts)
	for i, name := range candidates {
		if failures[i] != nil {
			if opts.accepted {
				// Its step fails with the same error, where the user sees it.
				c.install = append(c.install, appRef{ws.site.ref(), name, store.Revision{Hash: c.tree.Commit}})
			}
			continue
		}
		a := loaded[i]
		if m, ok := ws.amendmentOf(c.tree, a); ok {
			c.amend = append(c.amend, m)
		} else if ws.empty && name == ws.again && a.revision.Hash == ws.known[name].Desired.Hash {
			c.reinstall(ws.known[name])
		} else if s.needsTask(ws, a) {
			changing, c.objects[name] = append(changing, a), a.objects
			c.install = append(c.install, appRef{ws.site.ref(), name, a.revision})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(ws.known)) {
		if !slices.Contains(names, name) && (ws.known[name].Desired.Hash != "" || name == ws.again) {
			c.remove, failures = append(c.remove, name), append(failures, s.checkSettled(ws, name, true))
		}
	}
	return changing, failures
}

func report(errs []error) error {
	// Several clusters may find the same mistake.
	seen := map[string]bool{}
	errs = slices.DeleteFunc(errs, func(err error) bool {
		if err == nil || seen[err.Error()] {
			return true
		}
		seen[err.Error()] = true
		return false
	})
	return errors.Join(errs[:min(len(errs), maxReported)]...)
}

// mayChange reports whether an app's file, chart or secrets are among the changed paths.
func (ws *workspace) mayChange(name string, changed []string) bool {
	now, secrets := ws.known[name].Desired, ws.known[name].Secrets()
	return name == ws.again || slices.Contains(secrets, ws.secret) || slices.ContainsFunc(changed, func(path string) bool {
		secret, _ := secretName(path)
		return path == ws.site.appPath(name) || slices.Contains(secrets, secret) ||
			strings.HasPrefix(now.Source, apps.ChartDir) && strings.HasPrefix(path, now.Source)
	})
}

func (s *Service) needsTask(ws *workspace, a *app) bool {
	record := ws.known[a.name]
	// The bootstrap has a step of its own for the ingress.
	isLeft := ws.behindOn != "" && ws.behindOn == ws.site.cluster && a.name != ingressApp && isBehind(record) && !s.isClaimed(ws.site, a.name)
	return a.revision.Hash != record.Desired.Hash || a.name == ws.again || isLeft
}

// loadAll reads and checks apps side by side. It may add secrets to the tree.
func (s *Service) loadAll(ctx context.Context, ws *workspace, tree *repo.Tree, names []string, opts planOptions) ([]*app, []error) {
	loaded, failures := make([]*app, len(names)), make([]error, len(names))
	each := func(width int, fn func(i int) error) {
		var group errgroup.Group
		group.SetLimit(width)
		for i := range names {
			if failures[i] == nil {
				group.Go(func() error {
					defer guard.Catch(&failures[i])
					failures[i] = fn(i)
					return nil
				})
			}
		}
		_ = group.Wait() // the errors are in failures
	}
	each(4, func(i int) (err error) {
		loaded[i], err = s.finder(ws, tree).open(ctx, names[i], ws.known[names[i]].Desired)
		return err
	})
	each(1, func(i int) error { return s.generateSecrets(loaded[i], tree) })
	each(4, func(i int) error {
		if err := s.complete(loaded[i], tree); err != nil || opts.accepted || !s.needsTask(ws, loaded[i]) {
			return err
		}
		if _, amends := ws.amendmentOf(tree, loaded[i]); amends {
			return nil
		}
		return s.checkApp(ctx, ws, loaded[i])
	})
	return loaded, failures
}

func (s *Service) finder(ws *workspace, tree *repo.Tree) finder {
	return finder{Service: s, site: ws.site, tree: tree, staged: ws.staged, anywhere: ws.serverAdmin || ws.site.isInfra()}
}

// appNames lists a tree's apps, and refuses files that look meant as apps and are none.
func appNames(dir string, tree *repo.Tree) (names []string, errs []error) {
	for _, path := range tree.Paths(dir) {
		file := strings.TrimPrefix(path, dir)
		name, isApp := strings.CutSuffix(file, ".yaml")
		var err error
		switch lower := strings.ToLower(file); {
		case strings.HasPrefix(file, "."):
		case isApp && !strings.Contains(name, "/"):
			if err = apps.CheckName("app", name); err == nil {
				names = append(names, name)
			}
		case strings.HasSuffix(lower, ".yaml") || strings.HasSuffix(lower, ".yml") || strings.HasSuffix(lower, ".yaml.txt"):
			err = fmt.Errorf("dodo would ignore this file; an app's file is named %sNAME.yaml", dir)
		}
		if err != nil {
			errs = append(errs, &yamldoc.Error{File: path, Line: 1, Cause: err.Error()})
		}
	}
	return names, errs
}
