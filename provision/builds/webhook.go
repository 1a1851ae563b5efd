package builds

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"dodo/apps"
	"dodo/provision/audit"
	"dodo/provision/jobs"
	"dodo/provision/secretfile"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

const (
	// maxWebhook is above what a push of some hundred commits sends.
	maxWebhook = 5 << 20
	// webhookUser is the author of the jobs that a webhook starts. No user's name has a colon.
	webhookUser = "git:webhook"
)

// ServeWebhook deploys an app when its repository's host tells of a push to its branch. Nothing in the request but that
// branch is believed: the code comes from the address that the app has.
func (s *Service) ServeWebhook(w http.ResponseWriter, r *http.Request, env store.Env, name string) {
	if r.Method != http.MethodPost {
		http.Error(w, "a webhook is sent with POST", http.StatusMethodNotAllowed)
		return
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(time.Minute)) // both protocols can
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxWebhook))
	if err != nil {
		http.Error(w, "the webhook is cut off, or larger than "+text.Size(maxWebhook), http.StatusRequestEntityTooLarge)
		return
	}
	// A stranger does not learn which apps there are.
	a, err := s.openBuilt(env, name)
	if err != nil || a.Build.Git == "" || !s.isSigned(a, r.Header, body) {
		http.Error(w, "there is no such webhook, or this is not signed with its secret", http.StatusForbidden)
		return
	}
	if !isPushTo(a.Build.Branch, body) {
		_, _ = fmt.Fprintf(w, "ignored, as it is no push to %s\n", a.Build.Branch)
		return
	}
	var job jobs.Job
	d := deploy{AppRef: target.RefToApp(a.at, name), Branch: a.Build.Branch}
	err = s.Store.Update(func(tx *store.Tx) error {
		if _, err := a.at.Reload(tx); err != nil {
			return err
		}
		if s.waitingDeploys(a) >= maxWaiting {
			return errs.Limit.Errorf("%d deploys of %s are waiting already", maxWaiting, name)
		}
		job = s.Jobs.Submit(tx, webhookUser, jobs.Request{Target: a.at, Tasks: d.tasks(a.at)})
		audit.RecordOwn(tx, a.at, "deploy "+name+" for its webhook", job.ID)
		return nil
	})
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	w.WriteHeader(http.StatusAccepted)
	_, _ = fmt.Fprintf(w, "job %s\n", job.ID)
}

// maxWaiting bounds the deploys that pile up behind a slow release. The last of them gets the newest code.
const maxWaiting = 20

func (s *Service) waitingDeploys(a codeApp) (n int) {
	for _, job := range s.Engine.Unfinished(a.at.Scope()) {
		if job.Author == webhookUser && a.at.Ref().AppOfJob(job) == a.name {
			n++
		}
	}
	return n
}

// isSigned takes the signature of GitHub, Gitea and Forgejo, and the token that GitLab sends in its place.
func (s *Service) isSigned(a codeApp, header http.Header, body []byte) bool {
	secret, err := secretfile.ReadText(s.Store, a.at, a.tree, apps.GeneratedName(a.name, apps.WebhookKey))
	if err != nil || secret == "" {
		return false
	}
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(body)
	signature := hex.EncodeToString(mac.Sum(nil))
	for name, want := range map[string]string{
		"X-Hub-Signature-256": "sha256=" + signature, "X-Gitea-Signature": signature, "X-Gitlab-Token": secret,
	} {
		if hmac.Equal([]byte(header.Get(name)), []byte(want)) {
			return true
		}
	}
	return false
}

// isPushTo reads a push event, as JSON or as the form that GitHub sends by default.
func isPushTo(branch string, body []byte) bool {
	if form, err := url.ParseQuery(string(body)); err == nil && form.Has("payload") && !json.Valid(body) {
		body = []byte(form.Get("payload"))
	}
	var event struct {
		Ref string `json:"ref"`
		// After is all zeros for a branch that is deleted.
		After string `json:"after"`
	}
	isDeletion := func() bool { return event.After != "" && strings.Trim(event.After, "0") == "" }
	return json.Unmarshal(body, &event) == nil && event.Ref == "refs/heads/"+branch && !isDeletion()
}
