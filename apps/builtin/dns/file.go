package dns

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// MaxFile is far above a household's zone, and keeps reading it quick.
const (
	MaxFile    = 1 << 20
	maxRecords = 5000
)

// Record is one resource record.
type Record = dns.RR

// LineError is a mistake in a zone file.
type LineError struct {
	Line int
	// Cause is the whole message but for the line. It ends with "; " and Hint, if there is one.
	Cause, Hint string
}

func atLine(line int, cause error) error {
	return &LineError{Line: line, Cause: cause.Error(), Hint: errs.HintOf(cause)}
}

func (e *LineError) Error() string     { return fmt.Sprintf("line %d: %s", e.Line, e.Cause) }
func (e *LineError) Code() errs.Code   { return errs.Invalid }
func (e *LineError) ShellHint() string { return e.Hint }

// File is a zone file that can be edited without losing its comments.
type File struct {
	// domains are those of the zone. Relative names are below the first.
	domains []string
	entries []entry
	crlf    bool
	// moved means that an $ORIGIN has changed what relative names mean.
	moved bool
	// alike holds the records that may be the same as one another, from the first Add until a Remove.
	alike map[string][]Record
}

// entry is a record with its lines, or lines with no record.
type entry struct {
	line   int
	text   string
	record dns.RR
	// spelled is the record as Lines has it.
	spelled string
	// unclosed means that a parenthesis is still open at its end.
	unclosed bool
	// isRecord is false for comments and directives. origin and defaultTTL are those in force at the entry.
	isRecord           bool
	origin, defaultTTL string
}

// maxMistakes is as many as anybody reads at once.
const maxMistakes = 10

// ParseFile reads the zone file of a repository. served are the zone's records
// as Lines has stored them: whatever spells one of those is never refused.
func ParseFile(domains []string, data []byte, served []string) (*File, error) {
	return repositoryReader(domains, served).parse(data)
}

// ParseAccepted is ParseFile for the file of an earlier commit, which nobody can reword any more.
func ParseAccepted(domains []string, data []byte, served []string) (*File, error) {
	r := repositoryReader(domains, served)
	r.accepted = true
	return r.parse(data)
}

func repositoryReader(domains, served []string) *reader {
	r := &reader{domains: domains, names: map[string]bool{}, served: map[string]bool{}}
	for _, line := range served {
		r.served[line] = true
	}
	return r
}

// ParseExport reads a zone file as DNS hosts write them, whose records are to join
// those that a zone has. The notes say where it has not kept to the letter of the file.
func ParseExport(domains []string, data []byte, existing []Record) (f *File, notes []string, err error) {
	r := &reader{domains: domains, names: map[string]bool{}, importing: true}
	for _, rr := range existing {
		r.names[rr.Header().Name] = true
	}
	f, err = r.parse(data)
	return f, r.notes.list(), err
}

// parse returns one LineError, or several joined.
func (r *reader) parse(data []byte) (*File, error) {
	if len(data) > MaxFile {
		return nil, atLine(1, errs.Limit.Errorf("the file is larger than the limit of %s", text.Size(MaxFile)))
	}
	source, err := text.Decode(data)
	if err != nil {
		return nil, atLine(1, err)
	}
	f := &File{domains: r.domains, entries: splitEntries(source), crlf: strings.Contains(string(data), "\r\n")}
	if err := f.followDirectives(); err != nil {
		return nil, err
	}
	r.entries = f.entries
	var mistakes []error
	above := "@"
	for i, e := range f.entries {
		if !e.isRecord || len(mistakes) == maxMistakes {
			continue
		}
		rr, spelled, err := r.read(e, above)
		if err != nil {
			mistakes = append(mistakes, atLine(e.line, err))
			continue
		}
		f.entries[i].record, f.entries[i].spelled, above = rr, spelled, rr.Header().Name
	}
	if len(mistakes) > 0 {
		return nil, errors.Join(mistakes...)
	}
	return f, nil
}

// followDirectives tells each entry what $ORIGIN and $TTL say at its place.
func (f *File) followDirectives() error {
	domain := dns.Fqdn(f.domains[0])
	origin, defaultTTL := domain, fmt.Sprint(ttl)
	for i, e := range f.entries {
		bare, _, _ := strings.Cut(e.text, ";")
		words := append(strings.Fields(bare), "", "")
		var err error
		switch directive := strings.ToUpper(words[0]); {
		case e.unclosed:
			err = errs.Invalid.Errorf("a ( is never closed")
		case directive == "":
		case directive == "$ORIGIN":
			origin = newOrigin(words[1], origin, domain)
			f.moved = origin != domain
			if !isName(origin) {
				err = errs.Invalid.Errorf("$ORIGIN needs a domain").Hint("write it like: $ORIGIN %s", domain)
			}
		case directive == "$TTL":
			defaultTTL = words[1]
			err = checkTTL(defaultTTL)
		case directive[0] == '$':
			err = errs.Invalid.Errorf("%s is not allowed", text.Shorten(directive, 20)).Hint("write the records out")
		default:
			f.entries[i].isRecord, f.entries[i].origin, f.entries[i].defaultTTL = true, origin, defaultTTL
		}
		if err != nil {
			return atLine(e.line, err)
		}
	}
	return nil
}

// newOrigin forgives an $ORIGIN that names the domain with no final dot, or not in ASCII.
func newOrigin(typed, origin, domain string) string {
	ascii, _ := asciiName(typed) // if it is no name, each record below it is refused
	if whole := dns.Fqdn(strings.ToLower(ascii)); dns.IsSubDomain(domain, whole) {
		return whole
	}
	return below(strings.ToLower(typed), origin)
}

func checkTTL(typed string) error {
	if _, err := parseOne("$TTL "+typed+"\n@ TXT x", "."); err != nil {
		return errs.Invalid.Errorf("%q is not a TTL", text.Shorten(typed, 20)).Hint("give seconds, such as 300")
	}
	return nil
}

func isName(s string) bool {
	_, ok := dns.IsDomainName(s)
	return ok && dns.IsFqdn(s)
}

func (e entry) inherits() bool { return e.text[0] == ' ' || e.text[0] == '\t' }

func parseOne(source, origin string) (dns.RR, error) {
	parser := dns.NewZoneParser(strings.NewReader(source+"\n"), origin, "")
	rr, ok := parser.Next()
	if err := parser.Err(); err != nil {
		return nil, err
	}
	if !ok || rr.Header().Class != dns.ClassINET || strings.TrimSpace(Value(rr)) == "" {
		return nil, errors.New("not a whole record")
	}
	// Through the wire format, one record has one spelling, and what cannot be served is found.
	rr.Header().Name = strings.ToLower(rr.Header().Name)
	wire := make([]byte, dns.Len(rr)+1)
	n, err := dns.PackRR(rr, wire, 0, nil, false)
	if err != nil {
		return nil, err
	}
	rr, _, err = dns.UnpackRR(wire[:n], 0)
	if err != nil {
		return nil, err
	}
	if rr.Header().Rdlength == 0 {
		return nil, errors.New("the record has no value")
	}
	return rr, nil
}

// splitEntries joins the lines that parentheses hold together.
func splitEntries(source string) (entries []entry) {
	if source != "" && !strings.HasSuffix(source, "\n") {
		source += "\n"
	}
	var depth, number, start, end int
	for line := range strings.Lines(source) {
		number++
		if depth <= 0 {
			entries, depth, start = append(entries, entry{line: number}), 0, end
		}
		end += len(line)
		entries[len(entries)-1].text = source[start:end]
		for i, quoted := 0, false; i < len(line) && (quoted || line[i] != ';'); i++ {
			switch c := line[i]; {
			case c == '\\':
				i++
			case c == '"':
				quoted = !quoted
			case !quoted && c == '(':
				depth++
			case !quoted && c == ')':
				depth--
			}
		}
		entries[len(entries)-1].unclosed = depth > 0
	}
	return entries
}

// Clone returns the file as parsing its Bytes would. The two share their records, which nothing changes.
func (f *File) Clone() *File {
	entries, line := slices.Clone(f.entries), 1
	for i, e := range entries {
		entries[i].line = line
		line += strings.Count(e.text, "\n")
	}
	return &File{domains: f.domains, entries: entries, crlf: f.crlf, moved: f.moved}
}

// Records returns the file's records.
func (f *File) Records() (records []Record) {
	for _, e := range f.entries {
		if e.record != nil {
			records = append(records, e.record)
		}
	}
	return records
}

// Lines returns them spelled for storing.
func (f *File) Lines() (lines []string) {
	for _, e := range f.entries {
		if e.record != nil {
			lines = append(lines, e.spelled)
		}
	}
	return lines
}

// likeness is the same for two lines whose records are.
func likeness(spelled string) string {
	_, rest, _ := strings.Cut(spelled, "\tIN\t")
	return OwnerOf(spelled) + strings.ToLower(rest)
}

// Add appends a record, and reports whether it was new.
func (f *File) Add(rr Record) bool {
	if f.alike == nil {
		f.alike = make(map[string][]Record, len(f.entries))
		for _, e := range f.entries {
			if e.record != nil {
				key := likeness(e.spelled)
				f.alike[key] = append(f.alike[key], e.record)
			}
		}
	}
	spelled := rr.String()
	key := likeness(spelled)
	if slices.ContainsFunc(f.alike[key], func(other Record) bool { return Same(other, rr) }) {
		return false
	}
	f.alike[key] = append(f.alike[key], rr)
	// Nothing is written in a way that could be read as something else.
	name := rr.Header().Name
	short := Relative(name, f.domains[0])
	if !f.moved && !mayBeWhole(short) && ZoneOf(short+".", f.domains) == "" {
		name = short
	}
	f.entries = append(f.entries, entry{text: fileLine(name, rr), record: rr, spelled: spelled})
	return true
}

// SpellTTL writes one second so that it is not read as Cloudflare's automatic TTL.
func SpellTTL(seconds uint32) string {
	if seconds == 1 {
		return "1s"
	}
	return fmt.Sprint(seconds)
}

// Remove takes out the records that match, and returns them.
func (f *File) Remove(match func(Record) bool) (removed []Record) {
	var kept []entry
	orphaned := false
	for _, e := range f.entries {
		if e.record != nil && match(e.record) {
			removed, orphaned = append(removed, e.record), true
			continue
		}
		if e.record != nil {
			if orphaned && e.inherits() {
				e.text = e.record.Header().Name + e.text // the line that named it may be gone
			}
			orphaned = false
		}
		kept = append(kept, e)
	}
	f.entries, f.alike = kept, nil
	return removed
}

// Bytes returns the file, with the line ends that it came with.
func (f *File) Bytes() []byte {
	var b strings.Builder
	for _, e := range f.entries {
		b.WriteString(e.text)
	}
	if f.crlf {
		return []byte(strings.ReplaceAll(b.String(), "\n", "\r\n"))
	}
	return []byte(b.String())
}
