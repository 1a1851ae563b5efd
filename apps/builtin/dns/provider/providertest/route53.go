package providertest

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/xml"
	"fmt"
	"html"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/miekg/dns"
)

const route53Sets = "/2013-04-01/hostedzone/ZPUBLIC/rrset"

type recordSet struct {
	Name, Type string
	TTL        uint32
	Values     []string `xml:"ResourceRecords>ResourceRecord>Value"`
}

// key gives the order of a listing: by name with its labels reversed, then by type.
func (s recordSet) key() string {
	labels := dns.SplitDomainName(strings.ReplaceAll(s.Name, "*", `\052`))
	slices.Reverse(labels)
	return strings.Join(labels, ".") + ". " + s.Type
}

func route53Error(w http.ResponseWriter, status int, code, message string) {
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, "<ErrorResponse><Error><Type>Sender</Type><Code>%s</Code><Message>%s</Message></Error>"+
		"</ErrorResponse>", code, html.EscapeString(message))
}

// isSignedWith signs what has arrived once more, as AWS does.
func isSignedWith(r *http.Request, body []byte, secret string) bool {
	at, _ := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date")) // the signature then differs
	again, err := http.NewRequest(r.Method, "http://"+r.Host+r.URL.RequestURI(), bytes.NewReader(body))
	if err != nil {
		return false
	}
	again.Header.Set("Content-Type", r.Header.Get("Content-Type"))
	key := aws.Credentials{AccessKeyID: ID, SecretAccessKey: secret}
	digest := fmt.Sprintf("%x", sha256.Sum256(body))
	err = v4.NewSigner().SignHTTP(r.Context(), key, again, digest, "route53", "us-east-1", at)
	return err == nil && again.Header.Get("Authorization") == r.Header.Get("Authorization")
}

func (a *API) serveRoute53(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a part has another signature
	switch mayWrite := isSignedWith(r, body, Secret); {
	case a.isBusy(w):
		route53Error(w, http.StatusBadRequest, "Throttling", "Rate exceeded")
	case !mayWrite && !isSignedWith(r, body, ReadOnly):
		route53Error(w, http.StatusForbidden, "SignatureDoesNotMatch", "The signature does not match for "+ID)
	case r.URL.Path == "/2013-04-01/hostedzonesbyname":
		// The list begins at the name, so it can hold zones that were not asked for.
		const zone = "<HostedZone><Id>/hostedzone/%s</Id><Name>%s.</Name>" +
			"<Config><PrivateZone>%t</PrivateZone></Config></HostedZone>"
		_, _ = fmt.Fprintf(w, "<ListHostedZonesByNameResponse><HostedZones>"+zone+zone+zone+
			"</HostedZones></ListHostedZonesByNameResponse>", "ZPRIVATE", a.Zone, true, "ZPUBLIC", a.Zone, false,
			"ZOTHER", "zzz.example", false)
	case r.URL.Path != route53Sets:
		route53Error(w, http.StatusNotFound, "NoSuchHostedZone", "No hosted zone found")
	case r.Method == http.MethodGet:
		a.listRoute53(w, r)
	case !mayWrite:
		route53Error(w, http.StatusForbidden, "AccessDenied",
			"User is not authorized to perform: route53:ChangeResourceRecordSets")
	default:
		a.changeRoute53(w, body)
	}
}

func (a *API) sets() map[string]recordSet {
	sets := map[string]recordSet{}
	for _, one := range a.records {
		name := strings.ReplaceAll(one.name(), "*", `\052`) + "."
		set := recordSet{Name: name, Type: one.kind(), TTL: one.Header().Ttl}
		set.Values = append(sets[set.key()].Values, one.value())
		sets[set.key()] = set
	}
	return sets
}

func (a *API) listRoute53(w http.ResponseWriter, r *http.Request) {
	sets, from := a.sets(), recordSet{Name: r.FormValue("name"), Type: r.FormValue("type")}
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(sets)), func(key string) bool { return key < from.key() })
	size, _ := strconv.Atoi(r.FormValue("maxitems"))
	size = min(cmp.Or(size, pageSize), pageSize, len(keys))
	var out strings.Builder
	for _, key := range keys[:size] {
		set := sets[key]
		fmt.Fprintf(&out, "<ResourceRecordSet><Name>%s</Name><Type>%s</Type><TTL>%d</TTL><ResourceRecords>",
			set.Name, set.Type, set.TTL)
		for _, value := range set.Values {
			fmt.Fprintf(&out, "<ResourceRecord><Value>%s</Value></ResourceRecord>", html.EscapeString(value))
		}
		out.WriteString("</ResourceRecords></ResourceRecordSet>")
	}
	fmt.Fprintf(&out, "</ResourceRecordSets><IsTruncated>%t</IsTruncated>", size < len(keys))
	if size < len(keys) {
		next := sets[keys[size]]
		fmt.Fprintf(&out, "<NextRecordName>%s</NextRecordName><NextRecordType>%s</NextRecordType>",
			next.Name, next.Type)
	}
	_, _ = fmt.Fprint(w, `<ListResourceRecordSetsResponse xmlns="https://route53.amazonaws.com/doc/2013-04-01/">`,
		"<ResourceRecordSets>", out.String(), "</ListResourceRecordSetsResponse>")
}

type changeBatch struct {
	XMLName xml.Name `xml:"https://route53.amazonaws.com/doc/2013-04-01/ ChangeResourceRecordSetsRequest"`
	Changes []struct {
		Action string
		Set    recordSet `xml:"ResourceRecordSet"`
	} `xml:"ChangeBatch>Changes>Change"`
}

// changeRoute53 takes a batch whole or not at all. A deletion must name the set exactly as it is.
func (a *API) changeRoute53(w http.ResponseWriter, body []byte) {
	var batch changeBatch
	if err := xml.Unmarshal(body, &batch); err != nil {
		route53Error(w, http.StatusBadRequest, "InvalidInput", err.Error())
		return
	}
	sets := a.sets()
	for _, change := range batch.Changes {
		old, exists := sets[change.Set.key()]
		isExact := exists && old.TTL == change.Set.TTL && slices.Equal(old.Values, change.Set.Values)
		switch {
		case change.Action == "DELETE" && isExact:
			delete(sets, old.key())
		case change.Action == "CREATE" && !exists && len(change.Set.Values) > 0:
			sets[change.Set.key()] = change.Set
		default:
			w.WriteHeader(http.StatusBadRequest)
			_, _ = fmt.Fprintf(w, "<InvalidChangeBatch><Messages><Message>Cannot %s %s</Message>"+
				"</Messages></InvalidChangeBatch>", change.Action, change.Set.Name)
			return
		}
	}
	a.become(sets)
	_, _ = fmt.Fprint(w, "<ChangeResourceRecordSetsResponse><ChangeInfo><Status>PENDING</Status></ChangeInfo>",
		"</ChangeResourceRecordSetsResponse>")
}

func (a *API) become(sets map[string]recordSet) {
	var wanted []dns.RR
	for _, set := range sets {
		for _, value := range set.Values {
			name := strings.ReplaceAll(set.Name, `\052`, "*")
			if rr, err := dns.NewRR(fmt.Sprintf("%s %d %s %s", name, set.TTL, set.Type, value)); err == nil {
				wanted = append(wanted, rr)
			}
		}
	}
	for _, one := range slices.Clone(a.records) {
		if !slices.ContainsFunc(wanted, func(rr dns.RR) bool { return rr.String() == one.String() }) {
			a.remove(one.id)
		}
	}
	for _, rr := range wanted {
		_ = a.add(rr, false) // most are there already
	}
}
