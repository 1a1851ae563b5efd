package auth

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"dodo/store"
)

// maxDecodings is how often an app and its proxies are taken to decode one path.
const maxDecodings = 4

var (
	// parentSegment is ".." as some server reads it: between backslashes too, with blanks or more dots,
	// and before a parameter (Tomcat's "..;") or whatever else ends a path.
	parentSegment = regexp.MustCompile(`[/\\][\x00-\x20]*\.[\x00-\x20]*\.[.\x01-\x20]*($|[/\\;?#\x00])`)
	percentEscape = regexp.MustCompile(`%[0-9a-fA-F]{2}`)
	// Clients differ in whether they escape these, which an exempt path may hold.
	optionalEscapes = strings.NewReplacer("%40", "@", "%7E", "~", "%7e", "~")
)

// isExemptURL reports whether an address lies below one of some paths, however the app reads it.
func isExemptURL(u *url.URL, exempt []string) bool {
	path := optionalEscapes.Replace(u.EscapedPath())
	isBelow := slices.ContainsFunc(exempt, func(folder string) bool { return store.IsBelow(path, folder) })
	return isBelow && !mayClimb(path)
}

func mayClimb(path string) bool {
	for range maxDecodings + 1 {
		if parentSegment.MatchString(path) {
			return true
		}
		// A percent sign that begins no escape is text, so url.PathUnescape cannot take the path whole.
		decoded := percentEscape.ReplaceAllStringFunc(path, func(escape string) string {
			char, _ := url.PathUnescape(escape) // the pattern has checked it
			return char
		})
		if decoded == path {
			return false
		}
		path = decoded
	}
	return true
}

// isExempt reports whether a request needs no sign-in. Signing out of the app needs none either,
// as it follows the end of the member's session.
func (g gate) isExempt() bool {
	signsOut := g.SignOut != "" && g.r.Method == http.MethodPost && g.r.URL.RequestURI() == g.root()+g.SignOut
	return signsOut || isExemptURL(g.r.URL, g.Exempt)
}

var notInPreflight = []string{"Content-Type", "Range", "X-Http-Method-Override", "X-Http-Method", "X-Method-Override"}

// IsPreflight reports whether a request that the gate would refuse is a browser's CORS preflight
// for a page of the environment. Browsers send no cookie with one.
func (s *Service) IsPreflight(r *http.Request, app Guarded) bool {
	if r.Method != http.MethodOptions || r.Header.Get("Access-Control-Request-Method") == "" {
		return false
	}
	site, ok := app.SiteAt(r.Host, r.URL.Path)
	g := gate{s, app, site, nil, r}
	if !ok || app.Auth != store.AuthRequired || g.isExempt() || store.IsBelow(g.ownPath(), ownFolder) {
		return false
	}
	// No preflight has a body, asks for a part of a page, or stands for another method.
	// Traefik does not tell of a body, so behind it only the type shows one.
	if r.ContentLength != 0 {
		return false
	}
	for _, name := range notInPreflight {
		if r.Header.Get(name) != "" {
			return false
		}
	}
	return strings.HasPrefix(r.Header.Get("Origin"), "https://") && !g.isFromOutside()
}
