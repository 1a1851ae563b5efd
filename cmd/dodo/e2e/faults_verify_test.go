package e2e

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/miekg/dns"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"dodo/provision"
	"dodo/provision/task"
	"dodo/store"
)

// idle is nil once every job has ended. One that has failed fails the test.
func (r *rig) idle() (err error) {
	var jobs []provision.Job
	if err := r.ask(&jobs, "job list --limit 200"); err != nil {
		return err
	}
	for _, job := range jobs {
		if !job.State.Ended() {
			err = fmt.Errorf("job %s has not ended: %+v", job.ID, job.Task)
		} else if !r.judged[job.ID] {
			r.judged[job.ID] = true
			// A backup cannot outlive the connection that it goes to.
			if job.State != task.Done && !strings.Contains(job.Error, "superseded by job") && !strings.Contains(job.Error, "asked for the backup is gone") {
				r.Fatalf("job %s (%s) ended as %s: %s", job.ID, job.Title, job.State, job.Error)
			}
		}
	}
	return err
}

// verify waits for all jobs, and checks that nothing is lost, damaged, at odds or left over.
func (r *rig) verify() {
	r.Helper()
	r.until(r.idle)
	r.until(r.agreement)
	if r.Failed() {
		r.FailNow()
	}
}

func (r *rig) agreement() error {
	var envs []provision.Env
	if err := r.ask(&envs, "env list"); err != nil {
		return err
	}
	errs := make([]error, len(r.tenants)+1)
	var all sync.WaitGroup
	all.Go(func() { _, errs[0] = r.run("ssh", "dodo", "doctor") }) // git fsck, and bbolt's check
	for i, t := range r.tenants {
		all.Go(func() {
			if at := slices.IndexFunc(envs, func(env provision.Env) bool { return env.Name == t.name }); at >= 0 {
				errs[i+1] = t.agrees(envs[at])
			} else {
				errs[i+1] = t.isGone()
			}
		})
	}
	all.Wait()
	return errors.Join(errs...)
}

// settle takes what dodo holds as the truth, if that loses no acknowledged change and halves none.
func (t *tenant) settle(found facts) error {
	if !maps.Equal(found, t.sure) && (t.maybe == nil || !maps.Equal(found, t.maybe)) {
		return fmt.Errorf("%s holds %v, but %v was acknowledged (and perhaps %v)", t.name, found, t.sure, t.maybe)
	}
	t.sure, t.maybe = found, nil
	return nil
}

func (t *tenant) isGone() error {
	spaces, err := t.kube.Namespaces().List(t.Context(), meta.ListOptions{FieldSelector: "metadata.name=env-" + t.name})
	if err != nil {
		return err
	}
	soa, err := t.lookUp("", dns.TypeSOA)
	if _, missing := os.Stat(filepath.Join(t.data, "repos", t.name+".git")); missing == nil || len(spaces.Items)+len(soa) > 0 {
		return fmt.Errorf("%s has left its repository (%v), namespace (%d) or zone (%v)", t.name, missing == nil, len(spaces.Items), soa)
	}
	return errors.Join(err, t.settle(facts{}))
}

func (t *tenant) lookUp(label string, kind uint16) ([]dns.RR, error) {
	answer, err := dns.Exchange(new(dns.Msg).SetQuestion(label+t.name+".dodo.test.", kind), t.address(dnsSlot))
	if err != nil {
		return nil, err
	}
	return answer.Answer, nil
}

var (
	messageLine = regexp.MustCompile(`message: (v\d+)`)
	recordLine  = regexp.MustCompile(`(?m)^(t\d)\s.*TXT\s+"?(v\d+)`)
)

func (t *tenant) inGit() (found facts, head string, err error) {
	if head, err = t.run("sh", "-ec", strings.ReplaceAll(pull, "ENV", t.name)+"git rev-parse HEAD"); err != nil {
		return nil, "", err
	}
	found = facts{"env": "yes"}
	files, _ := filepath.Glob(t.path(t.name + "/apps/a?.yaml")) // the pattern is sound
	for _, file := range files {
		app, text := strings.TrimSuffix(filepath.Base(file), ".yaml"), t.read(file)
		if found["app/"+app] = messageLine.FindStringSubmatch(text)[1]; strings.Contains(text, "ports:") {
			found["port/"+app] = "yes"
		}
	}
	for _, m := range recordLine.FindAllStringSubmatch(t.read(t.path(t.name+"/dns.zone")), -1) {
		found["txt/"+m[1]] = m[2]
	}
	if _, missing := os.Stat(t.path(t.name + "/secrets/token.age")); missing == nil {
		found["secret"], err = t.run("ssh", "dodo", "secret get", t.name, "token")
	}
	return found, strings.TrimSpace(head), err
}

// agrees holds git against what was acknowledged, and the store, DNS and the cluster against git.
func (t *tenant) agrees(env provision.Env) error {
	found, head, err := t.inGit()
	if err != nil {
		return err
	}
	if env.State != store.EnvReady || env.Revision != head {
		return fmt.Errorf("%s is %s at %s, and main is %s", t.name, env.State, env.Revision, head)
	}
	if err := errors.Join(t.settle(found), t.dnsAgrees()); err != nil || env.Cluster == "" {
		return err
	}
	var apps []provision.App
	var diff []provision.Difference
	if err := errors.Join(t.ask(&apps, "app list "+t.name), t.ask(&diff, "env diff "+t.name)); err != nil || len(diff) > 0 {
		return fmt.Errorf("%s differs from git: %+v (%v)", t.name, diff, err)
	}
	want, inStore := facts{}, facts{}
	for key, value := range found {
		if app, ok := strings.CutPrefix(key, "app/"); ok {
			want[key], want["release/"+app] = value, "deployed"
		}
	}
	for _, app := range apps {
		inStore["app/"+app.Name] = found["app/"+app.Name]
		for _, port := range app.Ports {
			inStore["port/"+app.Name], want[fmt.Sprint("port/", port.Port)] = "yes", app.Name
		}
	}
	if !maps.Equal(inStore, onlyApps(found)) {
		return fmt.Errorf("in %s, git has %v, and the store %v", t.name, found, inStore)
	}
	if got, err := t.inCluster(); err != nil || !maps.Equal(got, want) {
		return fmt.Errorf("in %s, the cluster has %v, want %v (%v)", t.name, got, want, err)
	}
	return nil
}

func onlyApps(all facts) facts {
	some := maps.Clone(all)
	maps.DeleteFunc(some, func(key, _ string) bool { return !strings.HasPrefix(key, "app/") && !strings.HasPrefix(key, "port/") })
	return some
}

func (t *tenant) dnsAgrees() error {
	if soa, err := t.lookUp("", dns.TypeSOA); len(soa) != 1 {
		return fmt.Errorf("%s has no zone (%v)", t.name, err)
	}
	for _, name := range []string{"t0", "t1", "t2"} {
		records, err := t.lookUp(name+".", dns.TypeTXT)
		got := ""
		for _, rr := range records {
			got += dns.Field(rr, 1)
		}
		if want := t.sure["txt/"+name]; got != want || err != nil {
			return fmt.Errorf("DNS answers %q for %s.%s, want %q (%v)", got, name, t.name, want, err)
		}
	}
	return nil
}

// inCluster asks the API server itself for the apps' messages, node ports and releases.
func (t *tenant) inCluster() (facts, error) {
	space, found := "env-"+t.name, facts{}
	pages, err1 := t.kube.ConfigMaps(space).List(t.Context(), meta.ListOptions{LabelSelector: "dodo/app"})
	services, err2 := t.kube.Services(space).List(t.Context(), meta.ListOptions{})
	releases, err3 := t.kube.Secrets(space).List(t.Context(), meta.ListOptions{LabelSelector: "owner=helm"})
	if err := errors.Join(err1, err2, err3); err != nil {
		return nil, err
	}
	for _, page := range pages.Items {
		found["app/"+page.Name] = strings.TrimSpace(page.Data["index.txt"])
	}
	for _, service := range services.Items {
		for _, port := range service.Spec.Ports {
			if port.NodePort != 0 {
				found[fmt.Sprint("port/", port.NodePort)] = service.Labels["dodo/app"]
			}
		}
	}
	// Only one revision is neither replaced nor given up, and none is pending.
	for _, release := range releases.Items {
		status := release.Labels["status"]
		if status == "superseded" || status == "failed" {
			status = ""
		}
		found["release/"+release.Labels["name"]] += status
	}
	return found, nil
}

// checkStore finds any port, range or domain that has no holder, or two.
func (r *rig) checkStore() {
	st, err := store.Open(r.data, "")
	r.check(err)
	held, reserved := facts{}, facts{}
	r.check(errors.Join(st.Check(), st.View(func(tx *store.Tx) error {
		for _, env := range store.Envs.List(tx, "") {
			held[env.Range.String()] += env.Name
			for _, domain := range env.Domains() {
				held[store.DomainKey(domain)] += env.Name
			}
			for key, app := range store.Apps.Scan(tx, store.Key(env.Name, "")) {
				for _, port := range app.Ports {
					held[store.Serial(uint64(port))] += key
				}
			}
		}
		for _, table := range []store.Table[string]{store.Ranges, store.Domains, store.Ports} {
			maps.Insert(reserved, table.Scan(tx, ""))
		}
		return nil
	}), st.Close()))
	if !maps.Equal(held, reserved) {
		r.Fatalf("the store has reserved %v, but %v is in use", reserved, held)
	}
}
