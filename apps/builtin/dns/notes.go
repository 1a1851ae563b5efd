package dns

import (
	"fmt"

	"dodo/store/util/text"
)

// remark is a way in which an import may not do what its user expects.
type remark int

const (
	noFinalDot remark = iota
	belowDomain
	noQuotes
	automaticTTL
	proxied
)

var remarks = [...]string{
	noFinalDot:   "a name with no final dot is read as a whole name",
	belowDomain:  "a name that could be another domain's is read as one in yours",
	noQuotes:     "text with no quotes is read whole",
	automaticTTL: fmt.Sprintf("a TTL of 1 is Cloudflare's automatic one, and becomes %d; one second is 1s", ttl),
	proxied:      "Cloudflare's proxy stood in front of this name; with dodo, visitors go straight to its target",
}

// maxDetails is as many lines as are shown for one remark.
const maxDetails = 5

// notes gathers remarks, so that one about a thousand lines stays short.
type notes [len(remarks)]struct {
	lines []string
	more  int
}

// add notes a remark about a line. Without a detail it is spelled only once.
func (n *notes) add(line int, what remark, detail string) {
	note, spelled := &n[what], fmt.Sprintf("line %d: %s", line, remarks[what])
	switch {
	case detail != "" && len(note.lines) < maxDetails:
		note.lines = append(note.lines, spelled+": "+detail)
	case len(note.lines) == 0:
		note.lines = append(note.lines, spelled)
	default:
		note.more++
	}
}

func (n *notes) list() (lines []string) {
	for _, note := range n {
		lines = append(lines, note.lines...)
		if note.more > 0 {
			lines[len(lines)-1] += fmt.Sprintf(" (and %s)", text.Count(note.more, "more case"))
		}
	}
	return lines
}
