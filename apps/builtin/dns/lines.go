package dns

import (
	"strings"

	"github.com/miekg/dns"
)

// Lines spells records for storing: name, TTL, class, type and value, with a tab between them.
func Lines(records []Record) (lines []string) {
	for _, rr := range records {
		lines = append(lines, rr.String())
	}
	return lines
}

// FromLines undoes Lines.
func FromLines(lines []string) (records []Record, err error) {
	records = make([]Record, len(lines))
	for i, line := range lines {
		records[i], err = dns.NewRR(line)
		if err != nil {
			return records, err
		}
	}
	return records, nil
}

// OwnerOf returns the name of such a line, in lower case and with its final dot.
func OwnerOf(line string) string {
	name, _, _ := strings.Cut(line, "\t")
	return strings.ToLower(name)
}

func typeOf(line string) string {
	for range 3 {
		_, line, _ = strings.Cut(line, "\t")
	}
	kind, _, _ := strings.Cut(line, "\t")
	return kind
}
