package provider

import (
	"context"
	"crypto/sha256"
	"encoding/xml"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

const (
	route53URL     = "https://route53.amazonaws.com"
	route53Version = "/2013-04-01"
	// route53Region is where requests to this global service are signed for.
	route53Region = "us-east-1"
	route53Rights = "the key needs route53:ListHostedZonesByName, and route53:ListResourceRecordSets and " +
		"route53:ChangeResourceRecordSets on the domain's public zone"
)

var route53Busy = regexp.MustCompile(`<Code>(Throttling|ThrottlingException|PriorRequestNotComplete)</Code>`)

type route53 struct{ webAPI }

// route53Set is all records of one name and type. Route 53 changes only whole sets.
type route53Set struct {
	Name, Type string
	// SetIdentifier marks a set with a routing policy, and AliasTarget one that stands for a service of AWS.
	SetIdentifier string `xml:",omitempty"`
	TTL           uint32
	Records       []route53Value            `xml:"ResourceRecords>ResourceRecord"`
	AliasTarget   *struct{ DNSName string } `xml:",omitempty"`
}

type route53Value struct{ Value string }

type route53Page struct {
	Sets        []route53Set `xml:"ResourceRecordSets>ResourceRecordSet"`
	IsTruncated bool

	NextRecordName, NextRecordType, NextRecordIdentifier string
}

type route53Change struct {
	Action string
	Set    route53Set `xml:"ResourceRecordSet"`
}

type route53Batch struct {
	XMLName xml.Name        `xml:"https://route53.amazonaws.com/doc/2013-04-01/ ChangeResourceRecordSetsRequest"`
	Changes []route53Change `xml:"ChangeBatch>Changes>Change"`
}

// route53Error has either field, as a refused batch has a form of its own.
type route53Error struct {
	Message  string   `xml:"Error>Message"`
	Messages []string `xml:"Messages>Message"`
}

func (r *route53) do(ctx context.Context, method, path string, body []byte, result any) error {
	sign := func(req *http.Request) error {
		key := aws.Credentials{AccessKeyID: r.ID, SecretAccessKey: r.Secret, SessionToken: r.Session}
		digest := fmt.Sprintf("%x", sha256.Sum256(body))
		req.Header.Set("Content-Type", "application/xml")
		return v4.NewSigner().SignHTTP(ctx, key, req, digest, "route53", route53Region, time.Now())
	}
	resp, err := r.call(ctx, request{method, r.url(route53URL, route53Version+path), body, sign})
	if err != nil {
		return err
	}
	if resp.status != http.StatusOK {
		var fault route53Error
		_ = xml.Unmarshal(resp.body, &fault) // the status then speaks for itself
		return r.refusal(resp.status, text.FirstLine(fault.Message+strings.Join(fault.Messages, "; ")), route53Rights)
	}
	if err := xml.Unmarshal(resp.body, result); err != nil {
		return r.unreadable()
	}
	return nil
}

func (r *route53) FindZone(ctx context.Context, domain string) (Zone, error) {
	for _, name := range zoneNames(domain) {
		// The list begins at the name, and goes on with other zones.
		var list struct {
			Zones []struct {
				ID      string `xml:"Id"`
				Name    string
				Private bool `xml:"Config>PrivateZone"`
			} `xml:"HostedZones>HostedZone"`
		}
		if err := r.do(ctx, http.MethodGet, "/hostedzonesbyname?dnsname="+name, nil, &list); err != nil {
			return Zone{}, err
		}
		for _, zone := range list.Zones {
			if tidyName(zone.Name) == name && !zone.Private {
				return Zone{name, path.Base(zone.ID)}, nil
			}
		}
	}
	return Zone{}, r.noZone(domain, route53Rights)
}

func route53Sets(zone Zone) string { return "/hostedzone/" + url.PathEscape(zone.ID) + "/rrset" }

func (s route53Set) name() string { return tidyName(strings.ReplaceAll(s.Name, `\052`, "*")) }

func (s route53Set) records() (list []Record) {
	if s.AliasTarget != nil {
		return []Record{{Name: s.name(), Type: "ALIAS", Value: s.AliasTarget.DNSName}}
	}
	for _, one := range s.Records {
		list = append(list, parse(s.name(), s.Type, one.Value, s.TTL))
	}
	return list
}

func (r *route53) List(ctx context.Context, zone Zone) (all []Record, err error) {
	from := url.Values{}
	for range maxPages {
		var page route53Page
		if err := r.do(ctx, http.MethodGet, route53Sets(zone)+"?"+from.Encode(), nil, &page); err != nil {
			return nil, err
		}
		for _, set := range page.Sets {
			all = append(all, set.records()...)
		}
		if !page.IsTruncated {
			return all, nil
		}
		from = url.Values{"name": {page.NextRecordName}, "type": {page.NextRecordType}}
		if page.NextRecordIdentifier != "" {
			from.Set("identifier", page.NextRecordIdentifier)
		}
	}
	return nil, r.tooLong(zone)
}

func (r *route53) Add(ctx context.Context, zone Zone, record Record) error {
	return r.edit(ctx, zone, record, func(set *route53Set) {
		set.TTL, set.Records = record.TTL, append(set.Records, route53Value{record.data()})
	})
}

func (r *route53) Remove(ctx context.Context, zone Zone, record Record) error {
	return r.edit(ctx, zone, record, func(set *route53Set) {
		set.Records = slices.DeleteFunc(set.Records, func(one route53Value) bool {
			return record.Same(parse(record.Name, record.Type, one.Value, 0))
		})
	})
}

// edit deletes a record's set as it has just been read, and creates it anew, in one batch. Route 53 refuses that
// whole if somebody has changed the set meanwhile, where an upsert would undo their change.
func (r *route53) edit(ctx context.Context, zone Zone, record Record, edit func(*route53Set)) error {
	var page route53Page
	name := strings.ReplaceAll(record.Name, "*", `\052`) + "."
	first := url.Values{"name": {name}, "type": {record.Type}, "maxitems": {"1"}}
	if err := r.do(ctx, http.MethodGet, route53Sets(zone)+"?"+first.Encode(), nil, &page); err != nil {
		return err
	}
	var batch route53Batch
	set := route53Set{Name: name, Type: record.Type}
	if len(page.Sets) > 0 && page.Sets[0].name() == record.Name && page.Sets[0].Type == record.Type {
		set = page.Sets[0]
		batch.Changes = append(batch.Changes, route53Change{"DELETE", set})
	}
	if set.AliasTarget != nil || set.SetIdentifier != "" {
		return errs.Invalid.Errorf("at route53, %s %s is an alias or has a routing policy", record.Name, record.Type)
	}
	set.Records = slices.Clone(set.Records)
	edit(&set)
	if len(set.Records) > 0 {
		batch.Changes = append(batch.Changes, route53Change{"CREATE", set})
	}
	body, err := xml.Marshal(batch)
	if err != nil || len(batch.Changes) == 0 {
		return err
	}
	return r.do(ctx, http.MethodPost, route53Sets(zone), body, new(struct{}))
}
