package provider

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"dodo/store/util/errs"
)

const (
	porkbunURL    = "https://api.porkbun.com/api/json/v3"
	porkbunRights = "check both keys, and turn on API Access in the domain's details at Porkbun"
	porkbunMinTTL = 600
)

type porkbun struct{ webAPI }

// porkbunRequest is the body of every call. Only a new record needs more than the keys.
type porkbunRequest struct {
	Key    string `json:"apikey"`
	Secret string `json:"secretapikey"`
	// Name leaves out the zone's.
	Name     string `json:"name,omitempty"`
	Type     string `json:"type,omitempty"`
	Content  string `json:"content,omitempty"`
	TTL      string `json:"ttl,omitempty"`
	Priority string `json:"prio,omitempty"`
}

type porkbunAnswer struct {
	Status, Message string
	Records         []struct {
		// These numbers come in quotes, or without.
		ID, TTL             json.Number
		Name, Type, Content string
		Priority            json.RawMessage `json:"prio"`
	}
}

func (p *porkbun) do(ctx context.Context, path string, asked porkbunRequest) (answer porkbunAnswer, err error) {
	asked.Key, asked.Secret = p.ID, p.Secret
	body, err := json.Marshal(asked)
	if err != nil {
		return answer, err
	}
	resp, err := p.call(ctx, request{http.MethodPost, p.url(porkbunURL, path), body, func(req *http.Request) error {
		req.Header.Set("Content-Type", "application/json")
		return nil
	}})
	if err != nil {
		return answer, err
	}
	err = json.Unmarshal(resp.body, &answer)
	switch {
	case resp.status != http.StatusOK || answer.Status == "ERROR":
		return answer, p.refusal(resp.status, answer.Message, porkbunRights)
	case err != nil || answer.Status != "SUCCESS":
		return answer, p.unreadable()
	}
	return answer, nil
}

// FindZone asks for the registered domain, as Porkbun hosts no other zones.
func (p *porkbun) FindZone(ctx context.Context, domain string) (Zone, error) {
	names := zoneNames(domain)
	if len(names) == 0 {
		return Zone{}, p.noZone(domain, porkbunRights)
	}
	zone := Zone{Name: names[len(names)-1]}
	_, err := p.List(ctx, zone)
	// Porkbun tells a wrong key from a closed domain only in words, and has the status 400 for both.
	if errs.CodeOf(err) == errs.Invalid {
		return zone, errs.Denied.Errorf("%w", err).Hint(porkbunRights)
	}
	return zone, err
}

func (p *porkbun) List(ctx context.Context, zone Zone) (all []Record, err error) {
	answer, err := p.do(ctx, "/dns/retrieve/"+zone.Name, porkbunRequest{})
	for _, one := range answer.Records {
		if hasPriority(one.Type) {
			priority, _ := strconv.Atoi(strings.Trim(string(one.Priority), `"`)) // none is 0
			one.Content = fmt.Sprint(priority, " ", one.Content)
		}
		ttl, _ := one.TTL.Int64() // it decides nothing
		r := parse(one.Name, one.Type, one.Content, uint32(ttl))
		r.id = one.ID.String()
		all = append(all, r)
	}
	return all, err
}

func (p *porkbun) Add(ctx context.Context, zone Zone, r Record) error {
	wanted := porkbunRequest{
		Name: strings.TrimSuffix(strings.TrimSuffix(r.Name, zone.Name), "."), Type: r.Type, Content: r.Value,
		TTL: fmt.Sprint(max(r.TTL, porkbunMinTTL)),
	}
	if hasPriority(r.Type) {
		wanted.Priority, wanted.Content, _ = strings.Cut(r.Value, " ")
	}
	if r.Type != "TXT" {
		wanted.Content = withoutDot(wanted.Content)
	}
	_, err := p.do(ctx, "/dns/create/"+zone.Name, wanted)
	return err
}

func (p *porkbun) Remove(ctx context.Context, zone Zone, r Record) error {
	_, err := p.do(ctx, "/dns/delete/"+zone.Name+"/"+url.PathEscape(r.id), porkbunRequest{})
	return err
}
