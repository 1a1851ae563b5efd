package web

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"io/fs"
	"log/slog"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"dodo/apps/builtin/auth"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

//go:embed pages static
var files embed.FS

var assets = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	http.ServeFileFS(w, r, files, "static/"+r.PathValue("file"))
})

// assetURL changes with the file, so that browsers can keep it for good.
func assetURL(name string) (string, error) {
	data, err := fs.ReadFile(files, "static/"+name)
	return fmt.Sprintf("/static/%s?v=%.4x", name, sha256.Sum256(data)), err
}

var pages = template.Must(template.New("").Funcs(template.FuncMap{
	"asset": assetURL, "when": text.When, "qr": qrImage, "label": label, "has": slices.Contains[[]string],
	"random":  rand.Text,
	"initial": func(name string) string { return strings.ToUpper(name[:1]) },
	"hue":     func(name string) byte { return sha256.Sum256([]byte(name))[1] % 8 },
	"bare":    func(url string) string { return strings.TrimPrefix(url, "https://") },
}).ParseFS(files, "pages/*.html"))

var wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])`)

// label turns an input's name, such as adminUser, into words.
func label(name string) string {
	words := strings.NewReplacer(".", " ", "_", " ").Replace(wordStart.ReplaceAllString(name, "$1 $2"))
	return capital(strings.ToLower(words))
}

func capital(s string) string {
	first, size := utf8.DecodeRuneInString(s)
	return string(unicode.ToUpper(first)) + s[size:]
}

// page is what every template gets. Data is the page's own.
type page struct {
	Title, Env, Domain string
	// CSRF and SignOutToken are set for a member.
	CSRF, SignOutToken string
	// Section is the entry of the menu that is current.
	Section       string
	Who           auth.Visitor
	Manages       bool
	Error, Notice string
	Data          any
}

func (v *visit) page(title string, data any) page {
	section, _, _ := strings.Cut(v.r.URL.Path[1:], "/")
	p := page{
		Title: title, Env: v.env.Name, Domain: v.env.Domain, Section: section,
		Who: v.who, Manages: v.who.Role.Includes(store.Write), Data: data,
	}
	if v.who.ID != "" {
		p.CSRF = auth.FormToken(v.r)
		p.SignOutToken, _ = v.auth.SignOutToken(v.env, v.who.ID) // signing out works without it
	}
	return p
}

func render(name string, p page) []byte {
	var buf bytes.Buffer
	if err := pages.ExecuteTemplate(&buf, name, p); err != nil {
		slog.Error("cannot render a page", "page", name, "error", err)
	}
	return buf.Bytes()
}

// sentence makes an error fit a page.
func sentence(err error) string {
	var lines []string
	for line := range strings.SplitSeq(text.Plain(errs.ForPage(err)), "\n") {
		lines = append(lines, capital(strings.TrimSuffix(cmp.Or(withoutCommand(line), " "), "."))+".")
	}
	return strings.Join(lines, "\n")
}

// withoutCommand drops a hint that has no wording for a page and names an SSH command, which a member cannot run.
func withoutCommand(line string) string {
	before, _, found := strings.Cut(line, "ssh dodo ")
	if hint := strings.LastIndex(before, "; "); found && hint >= 0 {
		return line[:hint]
	}
	return line
}

func (v *visit) send(status int, name string, p page) {
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = v.w.Write(render(name, p)) // the browser may have left
}

// show sends a page, with the mistake that was made on it, if any.
func (v *visit) show(name string, p page, mistake error) {
	status := http.StatusOK
	switch {
	case errors.Is(mistake, auth.ErrTooMany):
		v.w.Header().Set("Retry-After", "60")
		status = http.StatusTooManyRequests
	case errors.Is(mistake, auth.ErrWrongPassword):
		status = http.StatusUnauthorized
	case mistake != nil:
		status = http.StatusUnprocessableEntity
	}
	if mistake != nil {
		p.Error = sentence(mistake)
	}
	v.send(status, name, p)
}

func (v *visit) fail(status int, title string, err error) {
	v.send(status, "message", v.page(title, sentence(err)))
}

// refuse ends a page whose operation has failed.
func (v *visit) refuse(err error) { v.fail(http.StatusForbidden, "That is not possible", err) }

// stream starts server-sent events, each of which replaces a part of the page.
func (v *visit) stream(part string) (send func(data any)) {
	v.w.Header().Set("Content-Type", "text/event-stream")
	control, last := http.NewResponseController(v.w), ""
	return func(data any) {
		if html := string(render(part, v.page("", data))); html != last {
			last = html
			_ = control.SetWriteDeadline(time.Now().Add(time.Minute)) // a browser that has left ends the context
			_, _ = fmt.Fprintf(v.w, "data: %s\n\n", strings.NewReplacer("\r", "", "\n", "\ndata: ").Replace(html))
			_, _ = control.Flush(), control.SetWriteDeadline(time.Time{})
		}
	}
}
