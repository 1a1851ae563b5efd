package dns

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/miekg/dns"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

const example = "write it like: www 300 IN A 192.0.2.1"

var (
	// A word may hold escapes and quoted parts. A comment is matched only to be skipped.
	wordOrComment = regexp.MustCompile(`;.*|(?:\\.|"(?:\\.|[^"\\])*"?|[^\s\pZ;()"])+`)
	quotedText    = regexp.MustCompile(`^("(\\.|[^"\\])*"\s*)+$`)
	numberedType  = regexp.MustCompile(`^TYPE\d+$`)
	classOrTTL    = regexp.MustCompile(`^(?i:IN|CLASS1|AWS|AZURE|\d[\dsmhdw]*)$`)
)

// words are the parts of a record as it was written, without comments and parentheses.
type words []word

type word struct {
	text string
	// rest is the source from this word on, with any comment.
	rest string
}

func splitWords(source string) (list words) {
	for _, at := range wordOrComment.FindAllStringIndex(source, -1) {
		if source[at[0]] != ';' {
			list = append(list, word{source[at[0]:at[1]], source[at[0]:]})
		}
	}
	return list
}

func (ws words) String() string {
	texts := make([]string, len(ws))
	for i, w := range ws {
		texts[i] = w.text
	}
	return strings.Join(texts, " ")
}

// draft is a record of a zone file, taken apart. Its owner and ttl may be empty.
type draft struct {
	owner, ttl, kind string
	data             words
}

func (e entry) draft() (d draft, err error) {
	all := splitWords(e.text)
	if err := checkPrintable(all.String()); err != nil {
		return d, err
	}
	rest := all
	if !e.inherits() && len(rest) > 0 {
		d.owner, rest = rest[0].text, rest[1:]
	}
	if strings.HasPrefix(d.owner, "#") || strings.HasPrefix(d.owner, "//") {
		return d, errs.Invalid.Errorf("a comment in a zone file starts with ;")
	}
	if d.owner == "IN" {
		return d, errs.Invalid.Errorf("the record has no name").
			Hint("give it one, or start the line with a space for that of the line above")
	}
	// The tools that export from Route 53 and Azure write a class of their own for an ALIAS.
	for ; len(rest) > 0 && classOrTTL.MatchString(rest[0].text); rest = rest[1:] {
		if !unicode.IsDigit(rune(rest[0].text[0])) {
			continue
		}
		if d.ttl != "" {
			return d, errs.Invalid.Errorf("two numbers stand before the record's type").Hint(example)
		}
		d.ttl = rest[0].text
	}
	if len(rest) < 2 {
		return d, errs.Invalid.Errorf("%q is not a whole record of a BIND zone file", text.Shorten(all.String(), 60)).
			Hint(example)
	}
	d.kind, d.data = strings.ToUpper(rest[0].text), rest[1:]
	err = CheckType(rest[0].text)
	if err != nil && e.inherits() && hostsOwnTypes[d.kind] == "" {
		return d, errs.Invalid.Errorf("%w", err).Hint("if that is the record's name, remove the space before it")
	}
	return d, err
}

const (
	insteadOfAlias = "for a name below the domain use a CNAME; " +
		"for the domain itself use the A and AAAA records of its target, or none, so that it leads to dodo"
	insteadOfRedirect = "it stands for a redirect by the DNS host's web server; " +
		"leave it out, and serve that name with an app"
)

// hostsOwnTypes are what DNS hosts offer as records, and no name server can serve.
var hostsOwnTypes = map[string]string{
	"ALIAS": insteadOfAlias, "ANAME": insteadOfAlias,
	"URL": insteadOfRedirect, "URL301": insteadOfRedirect, "FRAME": insteadOfRedirect,
}

// CheckType refuses a word that is not a type of record.
func CheckType(typed string) error {
	kind := strings.ToUpper(typed)
	if instead, ok := hostsOwnTypes[kind]; ok {
		return errs.Invalid.Errorf("%s is a feature of some DNS hosts, and not a type of record", kind).
			Hint("%s", instead)
	}
	if dns.StringToType[kind] == 0 && !numberedType.MatchString(kind) {
		return errs.Invalid.Errorf("there is no record type %q", text.Shorten(typed, 20)).
			Hint("use one such as A, AAAA, CNAME, MX, TXT, SRV or CAA")
	}
	return nil
}

func checkPrintable(s string) error {
	if strings.ContainsFunc(s, func(r rune) bool { return unicode.IsControl(r) && r != '\t' && r != '\n' }) {
		return errs.Invalid.
			Errorf("%q holds a control character, such as a terminal's colour code", text.Shorten(s, 80)).
			Hint("remove it")
	}
	return nil
}

// targetAt says which word of a type's value is a name.
var targetAt = map[string]int{
	"CNAME": 0, "DNAME": 0, "NS": 0, "PTR": 0,
	"MX": 1, "KX": 1, "AFSDB": 1, "HTTPS": 1, "SVCB": 1,
	"SRV": 3, "NAPTR": 5,
}

// textAt says at which word of a type's value the free text starts.
var textAt = map[string]int{"TXT": 0, "SPF": 0, "CAA": 2}

// find returns the word of a value that a table names. A value in hexadecimal has none.
func (d draft) find(table map[string]int) (int, bool) {
	i, ok := table[d.kind]
	return i, ok && i < len(d.data) && d.data[0].text != `\#`
}

var like = map[string]string{
	"A": ", like 192.0.2.5", "AAAA": ", like 2001:db8::5", "CNAME": ", like www.example.org.",
	"MX": ", like 10 mail.example.org.", "NS": ", like ns.example.org.", "SRV": ", like 10 5 5060 sip.example.org.",
	"CAA": ", like 0 issue letsencrypt.org", "TXT": `, like "some text"`,
}

// placeholders are what GoDaddy exports in place of the address of its own pages.
var placeholders = []string{"parked", "websitebuilder site"}

// record parses a draft whose owner is whole and whose TTL is set.
func (d draft) record(origin string) (Record, error) {
	value := d.data.String()
	if err := checkTTL(d.ttl); err != nil {
		return nil, err
	}
	if d.kind == "A" && slices.Contains(placeholders, strings.ToLower(value)) {
		return nil, errs.Invalid.Errorf("%q stands for a page of the DNS host's own, and is no address", value).
			Hint("leave the record out, so that the name leads to dodo, or give an address such as 192.0.2.5")
	}
	rr, err := parseOne(fmt.Sprintf("%s %s IN %s %s", d.owner, d.ttl, d.kind, value), origin)
	if err != nil {
		return nil, errs.Invalid.Errorf("%q is not a value for a record of type %s", text.Shorten(value, 80), d.kind).
			Hint("write it as in a zone file%s", like[d.kind])
	}
	return rr, nil
}
