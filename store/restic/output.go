package restic

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

const (
	progressRate = "RESTIC_PROGRESS_FPS=0.5"
	// maxLine bounds what is kept of a line, and quotedLines how many are.
	maxLine     = 64 << 10
	quotedLines = 8
	// incompleteCode ends a backup that could not read some files.
	incompleteCode = 3
)

// Progress is told how many of how many bytes are done.
type Progress func(done, total int64)

// output takes all that restic reports: lines of JSON, and complaints in words.
type output struct {
	progress Progress
	snapshot string

	mu         sync.Mutex
	line       []byte
	summary    summary
	complaints []string
}

type summary struct {
	Size  int64 `json:"total_bytes_processed"`
	Added int64 `json:"data_added"`
}

type message struct {
	summary
	Type     string `json:"message_type"`
	Total    int64  `json:"total_bytes"`
	Done     int64  `json:"bytes_done"`
	Restored int64  `json:"bytes_restored"`
	Message  string `json:"message"`
	Item     string `json:"item"`
	Error    struct {
		Message string `json:"message"`
	} `json:"error"`
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for part := range bytes.Lines(p) {
		o.line = append(o.line, part[:min(len(part), maxLine-len(o.line))]...)
		if part[len(part)-1] == '\n' {
			o.read(bytes.TrimSpace(o.line))
			o.line = o.line[:0]
		}
	}
	return len(p), nil
}

var credentialsInURL = regexp.MustCompile(`(rest:)?http://dodo:\S+`)

func (o *output) read(line []byte) {
	var m message
	if json.Unmarshal(line, &m) != nil {
		m.Message = string(line)
	}
	switch m.Type {
	case "summary":
		o.summary = m.summary
	case "status":
		if o.progress != nil {
			o.progress(max(m.Done, m.Restored), m.Total)
		}
	default:
		if words := cmp.Or(m.Message, m.Error.Message, m.Item); words != "" {
			words = text.Shorten(text.Line(credentialsInURL.ReplaceAllString(words, "the repository")), 300)
			// The first name the cause, and the last is restic's verdict.
			o.complaints = append(o.complaints[:min(len(o.complaints), quotedLines-1)], words)
		}
	}
}

// ExitError is a restic that has failed for a cause which dodo does not know.
type ExitError struct {
	code       int
	complaints string
}

func (e *ExitError) Error() string {
	if e.code == incompleteCode {
		return "some files cannot be read" + e.quoted()
	}
	return fmt.Sprintf("restic has ended with code %d%s", e.code, e.quoted())
}

func (e *ExitError) quoted() string {
	if e.complaints == "" {
		return ""
	}
	return text.QuoteLog(e.complaints)
}

// ErrWrongKey means that a repository was made with another key.
var ErrWrongKey error = errs.Denied.Errorf("its backups were made with another key").
	Hint("add it with the line RESTIC_PASSWORD=KEY among its credentials, or choose an empty place")

var lockHolder = regexp.MustCompile(`repository is already locked (exclusively )?(by PID \d+ on \S* by \S*)?`)

// failure goes by restic's words, as versions before 0.17 have one exit code for all.
func (o *output) failure(code int) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	all := strings.Join(o.complaints, "\n")
	if strings.Contains(all, "wrong password or no key found") {
		return ErrWrongKey
	}
	if m := lockHolder.FindStringSubmatch(all); m != nil {
		return errs.Conflict.Errorf("another restic has locked it (%s)", strings.TrimPrefix(m[2], "by ")).
			Hint("wait until that has ended; dodo removes a lock that is not renewed for 30 minutes")
	}
	return &ExitError{code, all}
}
