package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/miekg/dns"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"dodo/store"
)

// These are the parts of dodo's JSON that the fault tests read.
type (
	jobJSON struct {
		ID, Title, State, Note, Error string
		Tasks                         []jobJSON
	}
	envJSON struct{ Name, State, Revision, Cluster string }
	appJSON struct {
		Name  string
		Ports []struct{ Port int }
	}
)

// endedWell allows for a later job that has taken over, and for a backup, which cannot go on once it is cut.
func (j jobJSON) endedWell() bool {
	return j.State == "done" ||
		strings.Contains(j.Error, "superseded by job") ||
		strings.Contains(j.Error, "asked for the backup is gone") ||
		strings.Contains(j.Error, "the backup was cut off")
}

// idle is nil once every job has ended. One that has failed fails the test.
func (r *rig) idle() error {
	var jobs []jobJSON
	if err := r.ask(&jobs, "job list --limit 200"); err != nil {
		return err
	}
	var busy error
	for _, job := range jobs {
		if !hasEnded(job.State) {
			busy = fmt.Errorf("job %s has not ended: %+v", job.ID, job)
			continue
		}
		if !r.checkedJobs[job.ID] && !job.endedWell() {
			r.Fatalf("job %s (%s) ended as %s: %s", job.ID, job.Title, job.State, job.Error)
		}
		r.checkedJobs[job.ID] = true
	}
	return busy
}

// verify waits for all jobs, and checks that nothing is lost, damaged, at odds or left over.
func (r *rig) verify() {
	r.Helper()
	r.until(r.idle)
	r.until(r.checkConsistent)
	if r.Failed() {
		r.FailNow()
	}
}

// checkConsistent is nil if the store is sound, and every environment is as its tenant knows it.
func (r *rig) checkConsistent() error {
	var envs []envJSON
	if err := r.ask(&envs, "env list"); err != nil {
		return err
	}
	errs := make([]error, len(r.tenants)+1)
	var all sync.WaitGroup
	all.Go(func() { _, errs[0] = r.run("ssh", "dodo", "doctor") }) // git fsck, and bbolt's check
	for i, t := range r.tenants {
		all.Go(func() {
			if at := slices.IndexFunc(envs, func(env envJSON) bool { return env.Name == t.name }); at >= 0 {
				errs[i+1] = t.checkEnv(envs[at])
			} else {
				errs[i+1] = t.checkGone()
			}
		})
	}
	all.Wait()
	return errors.Join(errs...)
}

// accept takes what dodo holds as the truth, if that loses no acknowledged change and halves none.
func (t *tenant) accept(found facts) error {
	if !maps.Equal(found, t.confirmed) && (t.unconfirmed == nil || !maps.Equal(found, t.unconfirmed)) {
		return fmt.Errorf("%s holds %v, but %v was acknowledged (and perhaps %v)",
			t.name, found, t.confirmed, t.unconfirmed)
	}
	t.confirmed, t.unconfirmed = found, nil
	return nil
}

func (t *tenant) checkGone() error {
	if t.kube != nil {
		byName := meta.ListOptions{FieldSelector: "metadata.name=env-" + t.name}
		namespaces, err := t.kube.Namespaces().List(t.Context(), byName)
		if err != nil {
			return err
		}
		if len(namespaces.Items) > 0 {
			return fmt.Errorf("%s has left its namespace", t.name)
		}
	}
	soa, err := t.lookUp("", dns.TypeSOA)
	if err != nil {
		return err
	}
	repository := exists(filepath.Join(t.data, "repos", t.name+".git"))
	if repository || len(soa) > 0 {
		return fmt.Errorf("%s has left its repository (%v) or zone (%v)", t.name, repository, soa)
	}
	return t.accept(facts{})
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
	const show = "git rev-parse HEAD; git for-each-ref --format='%(subject)' refs/remotes/dodo/drafts"
	out, err := t.run("sh", "-ec", strings.ReplaceAll(pull, "ENV", t.name)+show)
	if err != nil {
		return nil, "", err
	}
	head, draft, _ := strings.Cut(strings.TrimSpace(out), "\n")
	found = facts{"env": "yes"}.with(facts{"draft": draft})
	files, _ := filepath.Glob(t.path(t.name + "/apps/a?.yaml")) // the pattern is sound
	for _, file := range files {
		app, text := strings.TrimSuffix(filepath.Base(file), ".yaml"), t.read(file)
		found["app/"+app] = messageLine.FindStringSubmatch(text)[1]
		if strings.Contains(text, "ports:") {
			found["port/"+app] = "yes"
		}
	}
	for _, m := range recordLine.FindAllStringSubmatch(t.read(t.path(t.name+"/dns.zone")), -1) {
		found["txt/"+m[1]] = m[2]
	}
	if exists(t.path(t.name + "/secrets/token.age")) {
		found["secret"], err = t.run("ssh", "dodo", "secret get", t.name, "token")
		if err != nil {
			return nil, "", err
		}
	}
	return found, head, nil
}

// checkEnv holds git against what was acknowledged, and the store, DNS and the cluster against git.
func (t *tenant) checkEnv(env envJSON) error {
	inGit, head, err := t.inGit()
	if err != nil {
		return err
	}
	if env.State != "ready" || env.Revision != head {
		return fmt.Errorf("%s is %s at %s, and main is %s", t.name, env.State, env.Revision, head)
	}
	if err := t.accept(inGit); err != nil {
		return err
	}
	if err := t.checkDNS(); err != nil {
		return err
	}
	if env.Cluster == "" {
		return nil
	}
	return t.checkApps(inGit)
}

func (t *tenant) checkApps(inGit facts) error {
	var apps []appJSON
	if err := t.ask(&apps, "app list "+t.name); err != nil {
		return err
	}
	var diff []json.RawMessage
	if err := t.ask(&diff, "env diff "+t.name); err != nil {
		return err
	}
	if len(diff) > 0 {
		return fmt.Errorf("%s differs from git: %s", t.name, diff)
	}
	want, inStore := facts{}, facts{}
	for key, value := range inGit {
		if app, ok := strings.CutPrefix(key, "app/"); ok {
			want[key], want["release/"+app] = value, "deployed"
		}
	}
	for _, app := range apps {
		inStore["app/"+app.Name] = inGit["app/"+app.Name]
		for _, port := range app.Ports {
			inStore["port/"+app.Name], want[fmt.Sprint("port/", port.Port)] = "yes", app.Name
		}
	}
	if !maps.Equal(inStore, onlyApps(inGit)) {
		return fmt.Errorf("in %s, git has %v, and the store %v", t.name, inGit, inStore)
	}
	got, err := t.inCluster()
	if err != nil {
		return err
	}
	if !maps.Equal(got, want) {
		return fmt.Errorf("in %s, the cluster has %v, want %v", t.name, got, want)
	}
	return nil
}

func onlyApps(all facts) facts {
	some := maps.Clone(all)
	maps.DeleteFunc(some, func(key, _ string) bool {
		return !strings.HasPrefix(key, "app/") && !strings.HasPrefix(key, "port/")
	})
	return some
}

func (t *tenant) checkDNS() error {
	soa, err := t.lookUp("", dns.TypeSOA)
	if len(soa) != 1 {
		return fmt.Errorf("%s has no zone (%v)", t.name, err)
	}
	for _, name := range []string{"t0", "t1", "t2"} {
		records, err := t.lookUp(name+".", dns.TypeTXT)
		if err != nil {
			return err
		}
		got := ""
		for _, rr := range records {
			got += dns.Field(rr, 1)
		}
		if want := t.confirmed["txt/"+name]; got != want {
			return fmt.Errorf("DNS answers %q for %s.%s, want %q", got, name, t.name, want)
		}
	}
	return nil
}

// inCluster asks the API server itself for the apps' messages, node ports and releases.
func (t *tenant) inCluster() (facts, error) {
	namespace, found := "env-"+t.name, facts{}
	pages, err := t.kube.ConfigMaps(namespace).List(t.Context(), meta.ListOptions{LabelSelector: "dodo/app"})
	if err != nil {
		return nil, err
	}
	services, err := t.kube.Services(namespace).List(t.Context(), meta.ListOptions{})
	if err != nil {
		return nil, err
	}
	releases, err := t.kube.Secrets(namespace).List(t.Context(), meta.ListOptions{LabelSelector: "owner=helm"})
	if err != nil {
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
	defer func() { r.check(st.Close()) }()
	r.check(st.Check())
	held, reserved := facts{}, facts{}
	r.check(st.View(func(tx *store.Tx) error {
		for _, env := range store.Envs.List(tx, "") {
			held[env.Range.String()] += env.Name
			for _, domain := range append(env.Domains(), env.Leaving...) {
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
	}))
	if !maps.Equal(held, reserved) {
		r.Fatalf("the store has reserved %v, but %v is in use", reserved, held)
	}
}
