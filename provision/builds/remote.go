package builds

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"dodo/apps"
	"dodo/deploy/fetch"
	"dodo/provision/appedit"
	"dodo/provision/appops"
	"dodo/provision/authz"
	"dodo/provision/background"
	"dodo/provision/clusters"
	"dodo/provision/source"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

const (
	// findTimeout bounds the look at a remote that a command waits for, and fetchTimeout the download.
	findTimeout  = 30 * time.Second
	fetchTimeout = 30 * time.Minute
)

// CheckURL refuses an address that dodo cannot fetch from, or must not put into a repository.
func CheckURL(address string) error {
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" || len(address) > 500 ||
		u.RawQuery != "":
		return errs.Invalid.Errorf("dodo fetches code only over HTTP or HTTPS").
			Hint("write it like https://github.com/acme/shop, with --credentials for a private repository")
	case u.User != nil:
		return errs.Invalid.Errorf("the address holds credentials, which would be stored in the clear").
			Hint("put USER:TOKEN in a secret, and name that with --credentials")
	}
	return nil
}

// NameFromURL is what an app is called unless its user says.
func NameFromURL(address string) string {
	return text.Label(path.Base(strings.TrimSuffix(strings.TrimRight(address, "/"), ".git")))
}

// settleRemote tries the repository that settings name before anything is changed, and fills in its default branch.
func (s *Service) settleRemote(
	ctx context.Context, actor *authz.Actor, req appops.Request, settings *appedit.Settings,
) error {
	given := &settings.Build
	if given.Git+given.Branch+given.Credentials == "" || given.Git == appedit.None {
		return nil
	}
	// Access to one app does not cover these, and must not lead a secret to any host.
	env, err := actor.Env(req.Target.Text, store.Write)
	if err != nil {
		return err
	}
	a, err := s.open(env, req.App)
	if err != nil {
		return err
	}
	next := *cmp.Or(a.Build, new(apps.Build))
	if given.Git != "" && given.Git != next.Git {
		next = apps.Build{Git: given.Git}
	}
	if next.Git == "" || !a.RunsImage() {
		return nil
	}
	next.Credentials, next.Branch = cmp.Or(given.Credentials, next.Credentials), cmp.Or(given.Branch, next.Branch)
	for _, field := range []*string{&next.Credentials, &next.Branch} {
		if *field == appedit.None {
			*field = ""
		}
	}
	a.Build = &next
	if err := a.code.Init(ctx); err != nil {
		return err
	}
	if !a.exists {
		defer func() { background.LogError(ctx, a.code.RemoveIfUnused(context.WithoutCancel(ctx))) }()
	}
	ctx, cancel := context.WithTimeoutCause(ctx, findTimeout,
		errs.Unavailable.Errorf("no answer within %s", findTimeout))
	defer cancel()
	return s.withRemote(ctx, a, actor.Whoami().Admin, func(remote repo.Remote) (err error) {
		given.Branch, err = a.code.FindBranch(ctx, remote, next.Branch)
		return err
	})
}

func (s *Service) fetch(ctx context.Context, run *task.Run, d deploy) error {
	a, err := s.subjectOf(d)
	if err != nil {
		return err
	}
	err = errors.Join(repo.CheckBranchName(d.Branch), s.Images.CheckRoom(a.at.Record), a.code.Init(ctx))
	if err != nil {
		return err
	}
	defer s.packLater(a.code)
	ctx, cancel := context.WithTimeoutCause(ctx, fetchTimeout, errs.Unavailable.Errorf("it took over %s", fetchTimeout))
	defer cancel()
	run.Await("", false)
	build := store.Build{Job: run.JobID}
	err = s.withRemote(ctx, a, d.ByAdmin, func(remote repo.Remote) (err error) {
		build.Commit, err = a.code.Fetch(ctx, remote, d.Branch)
		return err
	})
	if err != nil {
		return err
	}
	run.Note(fmt.Sprintf("%s is at %s", d.Branch, repo.Short(build.Commit)))
	return s.record(d, build)
}

// withRemote gives git a way to an app's repository, and to no address that the environment may not reach.
func (s *Service) withRemote(ctx context.Context, a codeApp, byAdmin bool, ask func(repo.Remote) error) (err error) {
	if err := CheckURL(a.Build.Git); err != nil {
		return err
	}
	var login source.Credentials
	if a.Build.Credentials != "" {
		login, err = source.ReadCredentials(s.Store, a.at, a.tree, a.Build.Credentials)
		if err != nil {
			return err
		}
	}
	remote := repo.Remote{URL: a.Build.Git, Username: login.Username, Password: login.Password}
	dial := fetch.Rule{Anywhere: byAdmin, Allowed: a.at.Record.Sources}.Dial
	if address, direct := s.ownWebsite(ctx, a); direct != nil {
		remote.URL, dial = address, direct
	}
	proxy, err := fetch.StartProxy(ctx, dial)
	if err != nil {
		return err
	}
	defer proxy.Close()
	remote.Proxy = proxy.URL
	err = ask(remote)
	switch {
	case !errors.Is(err, repo.ErrRemote):
		return err
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case proxy.Refusal() != nil:
		err = proxy.Refusal()
	default:
		err = fmt.Errorf("%w; check the address, and for a private repository give --credentials", err)
	}
	return source.ExplainFetch(a.at, a.Build.Git, login, err)
}

// ownWebsite finds a repository that is in an app of the same environment, such as its Gitea. That is reached straight
// at its pod, so it may be private, and needs no public name or certificate.
func (s *Service) ownWebsite(ctx context.Context, a codeApp) (address string, dial fetch.Dial) {
	u, _ := url.Parse(a.Build.Git) // it has been checked
	records, _ := target.ReadApps(s.Store, a.at)
	for _, record := range records {
		if !record.HasRelease() || !slices.Contains(record.Applied.Hosts(), u.Host) {
			continue
		}
		server, err := s.Loader.Load(ctx, a.at, record.Name, record.Applied)
		if err != nil {
			continue
		}
		site, ok := store.Access{Sites: server.Sites}.SiteAt(u.Host, u.Path)
		if !ok {
			continue
		}
		if u.Scheme = "http"; site.StripPrefix {
			u.Path = "/" + strings.TrimPrefix(strings.TrimPrefix(u.Path, site.Path), "/")
		}
		return u.String(), func(ctx context.Context, _, _ string) (conn net.Conn, err error) {
			err = s.Clusters.WithPods(ctx, a.at, func(ctx context.Context, c *clusters.Cluster) error {
				conn, err = c.DialApp(ctx, a.at, record.Name, site.Service, site.Port)
				return err
			})
			return conn, err
		}
	}
	return "", nil
}
