package provision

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
	"dodo/store"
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
}

// Check is all that dodo finds in a cluster, having written nothing to it.
type Check struct {
	Server   string   `json:"server"`
	Version  string   `json:"version"`
	CAHash   string   `json:"caHash"`
	Problems []string `json:"problems"`
	Warnings []string `json:"warnings"`

	identity string
}

// Err has all the problems in one message.
func (c Check) Err() error {
	if len(c.Problems) == 0 {
		return nil
	}
	return fmt.Errorf("the cluster at %s cannot be used as it is, and nothing was changed:\n  - %s", c.Server, strings.Join(slices.Concat(c.Problems, c.Warnings), "\n  - "))
}

func (c *Check) add(waived bool, format string, args ...any) {
	list := &c.Problems
	if waived {
		list = &c.Warnings
	}
	*list = append(*list, fmt.Sprintf(format, args...))
}

// IsCluster reports whether a cluster of that name is registered.
func (a *Actor) IsCluster(name string) (bool, error) {
	return a.cluster(name) != nil, a.store.View(a.needAdmin)
}

// CheckCluster checks a candidate or, with no kubeconfig, the registered cluster of its name.
func (a *Actor) CheckCluster(ctx context.Context, req Candidate) (check Check, err error) {
	if err := a.store.View(a.needAdmin); err != nil {
		return check, err
	}
	if req.Kubeconfig == nil {
		if req.Kubeconfig, err = a.store.Secret(kubeconfigName(req.Name)); err != nil {
			return check, err
		}
	}
	check, _, err = a.checkCandidate(ctx, req)
	return check, err
}

// CheckKubeconfig is for a server that is not running yet, whose id is not known.
func CheckKubeconfig(ctx context.Context, file string, data []byte) (Check, []byte, error) {
	check, kubeconfig, _, err := inspect(ctx, file, Candidate{Kubeconfig: data, NoStorage: true})
	return check, kubeconfig, err
}

func inspect(ctx context.Context, file string, req Candidate) (check Check, kubeconfig []byte, found preflight.Findings, err error) {
	if kubeconfig, err = kube.ReadKubeconfig(file, req.Kubeconfig); err != nil {
		return check, nil, found, err
	}
	conn, err := deploy.Connect(cmp.Or(req.Name, "to check"), kubeconfig, nil)
	if err != nil {
		return check, nil, found, err
	}
	defer conn.Kube.Close()
	check = Check{Server: conn.Kube.APIAddress(), Problems: []string{}, Warnings: []string{}}
	// No credential goes to a server that the hash does not vouch for.
	if check.CAHash, err = conn.Kube.CheckCAHash(req.CAHash); err != nil {
		return check, nil, found, err
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	if found, err = preflight.Inspect(ctx, conn.Kube); err != nil {
		check.add(false, "dodo cannot ask it (%s); check the kubeconfig's credentials, and that dodo's machine reaches that address", requestFailure(err))
		return check, kubeconfig, preflight.Findings{}, nil
	}
	if check.Version, check.identity = found.Version, found.Identity; found.TooOld {
		check.add(false, "its version is %s, and dodo needs %s or later; upgrade it", found.Version, kube.MinVersion)
	}
	if len(found.Missing) > 0 {
		check.add(false, "the credentials are missing rights: %s; give those of a cluster admin", strings.Join(found.Missing, ", "))
	}
	if found.NoStorage && req.NoStorage {
		check.add(true, "it has no default storage class yet, which apps with volumes need")
	} else if found.NoStorage {
		check.add(false, "it has no default storage class, which apps with volumes need; add --with longhorn, or --no-storage to do without")
	}
	return check, kubeconfig, found, nil
}

// requestFailure leaves out a request's URL, whose host is only a placeholder.
func requestFailure(err error) string {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	return text.Shorten(text.Line(err.Error()), 300)
}

func (s *Service) checkCandidate(ctx context.Context, req Candidate) (Check, []byte, error) {
	req.NoStorage = req.NoStorage || req.Force || s.cluster(req.Name) != nil
	check, kubeconfig, found, err := inspect(ctx, "the kubeconfig on standard input", req)
	if err != nil {
		return check, nil, err
	}
	err = s.store.View(func(tx *store.Tx) error {
		record, _ := store.Clusters.Get(tx, req.Name)
		if err := checkUnique(tx, req.Name, found.Identity); err != nil {
			check.add(req.Name == "", "%v", err)
		} else if found.Identity != "" && record.Identity != "" && record.Identity != found.Identity {
			check.add(req.Force || record.Restored, "%s is the name of another cluster; choose another name, or add --force to rebuild its environments in this one", req.Name)
		}
		if leftovers := s.leftovers(tx, found); leftovers != "" {
			check.add(req.Force || slices.Contains(found.Servers, s.id), "it has leftovers of another dodo: %s; --force takes the cluster over, locks that dodo out, and leaves its apps running", leftovers)
		}
		return nil
	})
	return check, kubeconfig, err
}

func checkUnique(tx *store.Tx, name, identity string) error {
	for _, other := range store.Clusters.List(tx, "") {
		if other.Identity == identity && identity != "" && other.Name != name {
			return errors.New("it is registered already, as " + other.Name + "; use that name")
		}
	}
	return nil
}

func (s *Service) leftovers(tx *store.Tx, found preflight.Findings) string {
	var list []string
	for _, id := range found.Servers {
		if id != s.id {
			list = append(list, "the account dodo-"+id)
		}
	}
	for _, space := range found.Namespaces {
		if env, _ := store.Envs.Get(tx, space.Env); env.ID != space.ID {
			list = append(list, "the namespace "+space.Name())
		}
	}
	if len(list) > 5 {
		list = append(list[:4], fmt.Sprint(len(list)-4, " more"))
	}
	return strings.Join(list, ", ")
}
