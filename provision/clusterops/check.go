package clusterops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"dodo/deploy"
	"dodo/deploy/kube"
	"dodo/deploy/preflight"
	"dodo/provision/authz"
	"dodo/provision/clusters"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

const checkTimeout = 20 * time.Second

// Candidate is a cluster that may be added.
type Candidate struct {
	Name       string
	Kubeconfig []byte
	CAHash     string
	// Force takes over from another dodo, and NoStorage does without a storage class.
	Force, NoStorage bool
	// tunnel is that of a registered cluster which has one.
	tunnel kube.Tunnel
	// machine names the one that asks the cluster, if that is not dodo's.
	machine string
}

// Check is all that dodo finds in a cluster, having written nothing to it.
type Check struct {
	Server   string   `json:"server"`
	Version  string   `json:"version"`
	CAHash   string   `json:"caHash"`
	Problems []string `json:"problems"`
	Warnings []string `json:"warnings"`
}

// Err has all the problems in one message.
func (c Check) Err() error {
	if len(c.Problems) == 0 {
		return nil
	}
	return errs.Unavailable.Errorf("the cluster at %s cannot be used as it is, and nothing was changed:\n  - %s",
		c.Server, strings.Join(slices.Concat(c.Problems, c.Warnings), "\n  - "))
}

// add notes a problem or, if it is waived, a warning.
func (c *Check) add(waived bool, format string, args ...any) {
	if waived {
		c.Warnings = append(c.Warnings, fmt.Sprintf(format, args...))
	} else {
		c.Problems = append(c.Problems, fmt.Sprintf(format, args...))
	}
}

// inspection is a check with what it was made from.
type inspection struct {
	preflight.Findings
	check Check
	// kubeconfig is the given one's current context, alone.
	kubeconfig []byte
}

// Has reports whether a cluster of that name is registered.
func (s *Service) Has(actor *authz.Actor, name string) (bool, error) {
	if err := actor.NeedAdmin(); err != nil {
		return false, err
	}
	return s.Clusters.Get(name) != nil, nil
}

// Check checks a candidate or, with no kubeconfig, the registered cluster of its name.
func (s *Service) Check(ctx context.Context, actor *authz.Actor, req Candidate) (_ Check, err error) {
	if err := actor.NeedAdmin(); err != nil {
		return Check{}, err
	}
	if req.Kubeconfig == nil {
		req.Kubeconfig, err = s.Store.Secret(clusters.KubeconfigName(req.Name))
		if err != nil {
			return Check{}, err
		}
		if c := s.Clusters.Get(req.Name); c != nil {
			req.tunnel = c.Kube.Tunnel()
		}
	}
	found, err := s.inspectCandidate(ctx, req)
	return found.check, err
}

// CheckKubeconfig is Check for a server that is not running yet. It also returns the file's current context, alone.
func CheckKubeconfig(ctx context.Context, file string, data []byte) (Check, []byte, error) {
	found, err := inspect(ctx, file, Candidate{Kubeconfig: data, NoStorage: true})
	return found.check, found.kubeconfig, err
}

func inspect(ctx context.Context, file string, req Candidate) (found inspection, err error) {
	found.kubeconfig, err = kube.ReadKubeconfig(file, req.Kubeconfig)
	if err != nil {
		return found, err
	}
	conn, err := deploy.Connect(cmp.Or(req.Name, "to check"), found.kubeconfig, req.tunnel, nil)
	if err != nil {
		return found, err
	}
	defer conn.Kube.Close()
	found.check = Check{Server: conn.Kube.APIAddress(), Problems: []string{}, Warnings: []string{}}
	// No credential goes to a server that the hash does not vouch for.
	found.check.CAHash, err = conn.Kube.CheckCAHash(req.CAHash)
	if err != nil {
		return found, err
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	findings, err := preflight.Inspect(ctx, conn.Kube)
	if err != nil && req.tunnel != nil && req.tunnel.Trouble() != nil {
		found.check.add(false, "%v", req.tunnel.Trouble())
		return found, nil
	}
	if err != nil {
		found.check.add(false, "dodo cannot ask it (%s); check the kubeconfig's credentials, "+
			"and that %s reaches that address", requestFailure(err), cmp.Or(req.machine, "dodo's machine"))
		return found, nil
	}
	found.Findings = findings
	found.check.judge(findings, req)
	return found, nil
}

func (c *Check) judge(found preflight.Findings, req Candidate) {
	c.Version = found.Version
	if found.TooOld {
		c.add(false, "its version is %s, and dodo needs %s or later; upgrade it", found.Version, kube.MinVersion)
	}
	if len(found.Missing) > 0 {
		c.add(false, "the credentials are missing rights: %s; give those of a cluster admin",
			strings.Join(found.Missing, ", "))
	}
	ways := "add --with longhorn, or --no-storage to do without"
	if req.machine != "" {
		ways = "invite it --with longhorn, or add --no-storage to do without"
	}
	if found.NoStorage && req.NoStorage {
		c.add(true, "it has no default storage class yet, which apps with volumes need")
	} else if found.NoStorage {
		c.add(false, "it has no default storage class, which apps with volumes need; %s", ways)
	}
}

// requestFailure leaves out a request's URL, whose host is only a placeholder.
func requestFailure(err error) string {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	return text.Shorten(text.Line(err.Error()), 300)
}

// inspectCandidate also holds a cluster against those that this dodo has.
func (s *Service) inspectCandidate(ctx context.Context, req Candidate) (inspection, error) {
	req.NoStorage = s.needsNoStorage(req)
	found, err := inspect(ctx, "the kubeconfig on standard input", req)
	if err != nil {
		return found, err
	}
	err = s.compare(req, &found)
	return found, err
}

func (s *Service) needsNoStorage(req Candidate) bool {
	return req.NoStorage || req.Force || s.Clusters.Get(req.Name) != nil
}

// compare adds to a check how its cluster stands to those that this dodo has.
func (s *Service) compare(req Candidate, found *inspection) error {
	return s.Store.View(func(tx *store.Tx) error {
		record, _ := store.Clusters.Get(tx, req.Name)
		if err := checkUnique(tx, req.Name, found.Identity); err != nil {
			found.check.add(req.Name == "", "%v", err)
		} else if found.Identity != "" && record.Identity != "" && record.Identity != found.Identity {
			found.check.add(req.Force || record.Restored, "%s is the name of another cluster; choose another name, "+
				"or add --force to rebuild its environments in this one", req.Name)
		}
		if list := s.leftovers(tx, found.Findings); list != "" {
			isShared := slices.Contains(found.Servers, s.Clusters.ServerID)
			found.check.add(req.Force || isShared, "it has leftovers of another dodo: %s; "+
				"--force takes the cluster over, locks that dodo out, and leaves its apps running", list)
		}
		return nil
	})
}

func checkUnique(tx *store.Tx, name, identity string) error {
	for _, other := range store.Clusters.List(tx, "") {
		if other.Identity == identity && identity != "" && other.Name != name {
			return errs.Exists.Errorf("it is registered already, as %s", other.Name).Hint("use that name")
		}
	}
	return nil
}

func (s *Service) leftovers(tx *store.Tx, found preflight.Findings) string {
	var list []string
	for _, id := range found.Servers {
		if id != s.Clusters.ServerID {
			list = append(list, "the account dodo-"+id)
		}
	}
	for _, namespace := range found.Namespaces {
		if env, _ := store.Envs.Get(tx, namespace.Env); env.ID != namespace.ID {
			list = append(list, "the namespace "+namespace.Name())
		}
	}
	if len(list) > 5 {
		list = append(list[:4], fmt.Sprint(len(list)-4, " more"))
	}
	return strings.Join(list, ", ")
}
