package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"mime"
	"net/http"
	"strings"

	"dodo/store/util/errs"
)

// slackText keeps users' words from becoming links and mentions.
var slackText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u200b")

func (a Address) request(ctx context.Context, m Message) (*http.Request, error) {
	method, header := http.MethodPost, http.Header{"Content-Type": {"application/json"}, "Idempotency-Key": {m.ID}}
	var body []byte
	var err error
	switch a.Kind {
	case Heartbeat:
		method, header = http.MethodGet, http.Header{}
	case Ntfy:
		// A second message with one sequence ID takes the place of the first.
		body, header = []byte(m.Body), http.Header{"X-Sequence-Id": {m.ID}}
		header.Set("X-Title", mime.BEncoding.Encode("utf-8", m.Subject))
		if m.Urgent {
			header.Set("X-Priority", "high")
			header.Set("X-Tags", "warning")
		}
	case Slack:
		body, err = json.Marshal(map[string]string{"text": slackText.Replace(m.Subject + "\n" + m.Body)})
	default:
		body, err = json.Marshal(m.Data)
	}
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, method, a.URL.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header = header
	req.Header.Set("User-Agent", "dodo")
	return req, nil
}

func (a Address) sendRequest(ctx context.Context, dial Dial, m Message) error {
	req, err := a.request(ctx, m)
	if err != nil {
		return err
	}
	// A redirect would drop the message, and look like success.
	client := http.Client{
		Transport:     &http.Transport{DialContext: dial, DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	_ = resp.Body.Close()
	if resp.StatusCode/100 == 2 {
		return nil
	}
	refusal := errs.Unavailable.
		Errorf("%s answers %d %s", a.URL.Hostname(), resp.StatusCode, http.StatusText(resp.StatusCode))
	if resp.StatusCode >= http.StatusInternalServerError {
		return refusal
	}
	return refusal.Hint("check the URL and its credentials, and that it is one for %s; --kind names another", a.Kind)
}
