package dns

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/miekg/dns"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// reader reads records as people and DNS hosts write them, which is often not
// as the standard says. Where the two differ, an import takes what was meant
// and says so. A file in git is refused with the line to write, as other
// programs read that too.
type reader struct {
	domains   []string
	importing bool
	// accepted means that the file is of an earlier commit, so a form that is refused now gets the standard's reading.
	accepted bool
	// served are the lines of the records that the zone has. They keep their meaning, however they are written.
	served map[string]bool
	// entries are the file's, until they have been surveyed.
	entries []entry
	// names are those that have a record. writesDots means that some target in the file has its final dot.
	names      map[string]bool
	writesDots bool
	// hasOwnName means that some record's name can only be one of this zone, as @ and www are.
	hasOwnName bool
	notes      notes
}

// survey learns from a file's entries what helps to read an unclear one. That takes longer than reading all the clear
// ones, so it waits for the first that needs it.
func (r *reader) survey() *reader {
	entries := r.entries
	r.entries = nil
	for _, e := range entries {
		if !e.isRecord {
			continue
		}
		d, err := e.draft()
		if err != nil {
			continue // read reports it
		}
		if name, err := asciiName(d.owner); err == nil {
			r.names[below(strings.ToLower(name), e.origin)] = true
			r.hasOwnName = r.hasOwnName || !mayBeWhole(name) || ZoneOf(name+".", r.domains) != ""
		}
		// A host writes its own name servers with more care than what its users have typed.
		if i, ok := d.find(targetAt); ok && d.kind != "NS" && len(d.data[i].text) > 1 && dns.IsFqdn(d.data[i].text) {
			r.writesDots = true
		}
	}
	return r
}

// read returns an entry's record, and its line as Lines spells it. above is the name of the record before it.
func (r *reader) read(e entry, above string) (Record, string, error) {
	if len(r.served) > 0 {
		if rr := e.asStandard(above); rr != nil {
			if spelled := rr.String(); r.served[spelled] {
				return rr, spelled, nil
			}
		}
	}
	rr, err := r.asMeant(e, above)
	if err == nil {
		err = checkReadsBack(rr)
	}
	if err != nil && r.accepted {
		if standard := e.asStandard(above); standard != nil {
			rr, err = standard, nil
		}
	}
	if err != nil {
		return nil, "", err
	}
	return rr, rr.String(), nil
}

func (r *reader) asMeant(e entry, above string) (Record, error) {
	d, err := e.draft()
	if err != nil {
		return nil, err
	}
	d.owner, err = r.owner(e, d, above)
	if err != nil {
		return nil, err
	}
	if d.ttl == "1" {
		d.ttl = fmt.Sprint(ttl)
		r.notes.add(e.line, automaticTTL, "")
	}
	d.ttl = cmp.Or(d.ttl, e.defaultTTL)
	if i, ok := d.find(targetAt); ok {
		d.data[i].text, err = r.target(e, d.kind, d.data[i].text)
		if err != nil {
			return nil, err
		}
	}
	if i, ok := d.find(textAt); ok {
		whole, err := r.text(e, d.data[i:])
		if err != nil {
			return nil, err
		}
		d.data = append(d.data[:i], word{text: whole})
	}
	if strings.Contains(e.text, "cf-proxied:true") {
		r.notes.add(e.line, proxied, "")
	}
	return d.record(e.origin)
}

// asStandard returns the standard's reading of an entry, if it has one.
func (e entry) asStandard(above string) Record {
	if e.inherits() {
		e.text = above + e.text
	}
	rr, err := parseOne("$TTL "+e.defaultTTL+"\n"+e.text, e.origin)
	if err != nil {
		return nil
	}
	return rr
}

func (r *reader) owner(e entry, d draft, above string) (string, error) {
	name, err := asciiName(cmp.Or(d.owner, above))
	if err != nil || dns.IsFqdn(name) {
		return name, err
	}
	if ZoneOf(name+".", r.domains) != "" {
		return r.takeWhole(e, name)
	}
	// This finds the export of another domain, also behind an $ORIGIN with no final dot.
	whole := strings.ToLower(below(name, e.origin))
	short := Relative(whole, r.domains[0])
	if mustBeWhole(short) || d.kind == "SOA" && mayBeWhole(short) {
		return "", errs.Invalid.Errorf("%s looks like a name of another domain", short).
			Hint("if you mean %s, write that, with its final dot", whole)
	}
	if mayBeWhole(short) && !r.survey().hasOwnName {
		r.notes.add(e.line, belowDomain, whole)
	}
	return asciiName(whole) // the $ORIGIN is a part of it
}

func (r *reader) target(e entry, kind, typed string) (string, error) {
	name, err := asciiTarget(kind, typed)
	switch {
	case err != nil || dns.IsFqdn(name) || e.origin == "." || strings.HasSuffix(typed, ".@"):
		return name, err
	case ZoneOf(name+".", r.domains) != "":
		return r.takeWhole(e, name)
	case !mayBeWhole(name) || r.survey().answers(strings.ToLower(name), e.origin):
		return name, nil
	case mustBeWhole(name) || !r.writesDots || kind == "NS":
		return r.takeWhole(e, name)
	}
	return "", twoMeanings(name, e.origin)
}

// answers reports whether the zone has a record for a relative name, or a wildcard for it other than the origin's.
func (r *reader) answers(name, origin string) bool {
	if r.names[below(name, origin)] {
		return true
	}
	for _, start := range dns.Split(name)[1:] {
		if r.names[below("*."+name[start:], origin)] {
			return true
		}
	}
	return false
}

// takeWhole reads a name that lacks its final dot.
func (r *reader) takeWhole(e entry, name string) (string, error) {
	if e.origin == "." {
		return name + ".", nil
	}
	if !r.importing {
		return "", twoMeanings(name, e.origin)
	}
	r.notes.add(e.line, noFinalDot, fmt.Sprintf("%s., not %s", name, below(name, e.origin)))
	return name + ".", nil
}

func twoMeanings(name, origin string) error {
	return errs.Invalid.Errorf("%s has no final dot, so in a zone file it means %s", name, below(name, origin)).
		Hint("write that, or %s. if it is the whole name", name)
}

var (
	// bareText is text with no quotes, and then any comment that a space sets apart from it.
	bareText = regexp.MustCompile(`^([^"\n]*?)(?:[ \t]+;(.*)|[ \t]*)\n$`)
	// In v=DMARC1; p=reject, the semicolon is no comment.
	tagList = regexp.MustCompile(`^[^;]*(?:$|\\;|; *(?:$|[\w-]+=))`)
	// anySpace includes those that come with text from a web page.
	anySpace  = regexp.MustCompile(`\pZ`)
	tagAtHead = regexp.MustCompile(`^ *[\w-]+=`)
)

// text returns the free text of a record, quoted where the standard needs that.
func (r *reader) text(e entry, data words) (string, error) {
	if quotedText.MatchString(data.String()) {
		return data.String(), nil
	}
	unclear := errs.Invalid.
		Errorf("it is not clear where the text starts and ends in %s", text.Shorten(text.FirstLine(data[0].rest), 80)).
		Hint("put all of it in one pair of straight double quotes")
	if strings.Contains(data.String(), `"`) || strings.ContainsAny(string([]rune(data[0].text)[0]), "'“”„‘’«") {
		return "", unclear
	}
	inParentheses := strings.Contains(strings.TrimSuffix(e.text, data[0].rest), "(")
	if inParentheses && len(data) == 1 {
		return data.String(), nil
	}
	m := bareText.FindStringSubmatch(anySpace.ReplaceAllString(data[0].rest, " "))
	if inParentheses || m == nil {
		return "", unclear
	}
	whole, comment := m[1], m[2]
	if !tagList.MatchString(whole) || tagAtHead.MatchString(comment) && !strings.Contains(comment, "cf_tags=") {
		return "", unclear
	}
	if whole == data[0].text {
		return whole, nil
	}
	quoted := `"` + whole + `"`
	if !r.importing {
		return "", errs.Invalid.Errorf("text with no quotes is split at spaces and ends at a semicolon").
			Hint("write it as %s", text.Shorten(quoted, 120))
	}
	r.notes.add(e.line, noQuotes, text.Shorten(quoted, 80))
	return quoted, nil
}
