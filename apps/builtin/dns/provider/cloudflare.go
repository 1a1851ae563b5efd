package provider

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"

	miekg "github.com/miekg/dns"
)

const (
	cloudflareURL    = "https://api.cloudflare.com/client/v4"
	cloudflareRights = "use an API token with the permission Zone, DNS, Edit for the domain's zone"
	cloudflarePage   = 1000
	// Cloudflare takes no TTL below a minute, but for 1, which is automatic.
	cloudflareMinTTL = 60
	// These come with the status 400, for a token that is malformed.
	cloudflareBadHeaders, cloudflareBadToken = 6003, 9106
)

type cloudflare struct{ webAPI }

type cloudflareRecord struct {
	ID       string  `json:"id,omitempty"`
	Name     string  `json:"name"`
	Type     string  `json:"type"`
	Content  string  `json:"content,omitempty"`
	TTL      uint32  `json:"ttl"`
	Priority *uint16 `json:"priority,omitempty"`
	Proxied  bool    `json:"proxied"`
	Comment  string  `json:"comment,omitempty"`
	// Data stands for Content in a new SRV or CAA record.
	Data any `json:"data,omitempty"`
}

type cloudflareSRV struct {
	Priority uint16 `json:"priority"`
	Weight   uint16 `json:"weight"`
	Port     uint16 `json:"port"`
	Target   string `json:"target"`
}

type cloudflareCAA struct {
	Flags uint8  `json:"flags"`
	Tag   string `json:"tag"`
	Value string `json:"value"`
}

type cloudflareAnswer struct {
	Success bool
	Errors  []struct {
		Code    int
		Message string
	}
	Result any
	Info   struct {
		Pages int `json:"total_pages"`
	} `json:"result_info"`
}

// do reads the result into result, and returns the number of pages.
func (c *cloudflare) do(ctx context.Context, method, path string, body []byte, result any) (pages int, err error) {
	resp, err := c.call(ctx, request{method, c.url(cloudflareURL, path), body, func(req *http.Request) error {
		req.Header.Set("Authorization", "Bearer "+c.Secret)
		req.Header.Set("Content-Type", "application/json")
		return nil
	}})
	if err != nil {
		return 0, err
	}
	answer := cloudflareAnswer{Result: result}
	err = json.Unmarshal(resp.body, &answer)
	switch {
	case len(answer.Errors) > 0:
		first := answer.Errors[0]
		if first.Code == cloudflareBadHeaders || first.Code == cloudflareBadToken {
			resp.status = http.StatusUnauthorized
		}
		return 0, c.refusal(resp.status, fmt.Sprintf("%s (%d)", first.Message, first.Code), cloudflareRights)
	case resp.status != http.StatusOK:
		return 0, c.refusal(resp.status, "", cloudflareRights)
	case err != nil || !answer.Success && method != http.MethodDelete:
		return 0, c.unreadable()
	}
	return answer.Info.Pages, nil
}

func (c *cloudflare) FindZone(ctx context.Context, domain string) (Zone, error) {
	for _, name := range zoneNames(domain) {
		var zones []Zone
		if _, err := c.do(ctx, http.MethodGet, "/zones?name="+name, nil, &zones); err != nil {
			return Zone{}, err
		}
		if len(zones) > 0 {
			return Zone{name, zones[0].ID}, nil
		}
	}
	return Zone{}, c.noZone(domain, cloudflareRights)
}

func cloudflareRecords(zone Zone) string { return "/zones/" + url.PathEscape(zone.ID) + "/dns_records" }

func (c *cloudflare) List(ctx context.Context, zone Zone) (all []Record, err error) {
	for page := 1; page <= maxPages; page++ {
		var list []cloudflareRecord
		path := fmt.Sprintf("%s?per_page=%d&page=%d", cloudflareRecords(zone), cloudflarePage, page)
		pages, err := c.do(ctx, http.MethodGet, path, nil, &list)
		if err != nil {
			return nil, err
		}
		for _, one := range list {
			if hasPriority(one.Type) && one.Priority != nil {
				one.Content = fmt.Sprint(*one.Priority, " ", one.Content)
			}
			r := parse(one.Name, one.Type, one.Content, one.TTL)
			r.id, r.proxied = one.ID, one.Proxied
			all = append(all, r)
		}
		if page >= pages {
			return all, nil
		}
	}
	return nil, c.tooLong(zone)
}

func (c *cloudflare) Add(ctx context.Context, zone Zone, r Record) error {
	rr, err := r.rr()
	if err != nil {
		return err
	}
	wanted := cloudflareRecord{
		Name: r.Name, Type: r.Type, TTL: max(r.TTL, cloudflareMinTTL), Proxied: r.proxied, Comment: "made by dodo",
	}
	switch rr := rr.(type) {
	case *miekg.MX:
		wanted.Priority, wanted.Content = &rr.Preference, withoutDot(rr.Mx)
	case *miekg.SRV:
		wanted.Data = cloudflareSRV{rr.Priority, rr.Weight, rr.Port, withoutDot(rr.Target)}
	case *miekg.CAA:
		wanted.Data = cloudflareCAA{rr.Flag, rr.Tag, rr.Value}
	default:
		wanted.Content = withoutDot(r.data())
	}
	body, err := json.Marshal(wanted)
	if err != nil {
		return err
	}
	_, err = c.do(ctx, http.MethodPost, cloudflareRecords(zone), body, nil)
	return err
}

func (c *cloudflare) Remove(ctx context.Context, zone Zone, r Record) error {
	_, err := c.do(ctx, http.MethodDelete, cloudflareRecords(zone)+"/"+url.PathEscape(r.id), nil, nil)
	return err
}
