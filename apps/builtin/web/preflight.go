package web

import (
	"context"
	"io"
	"net/http"
	"net/http/httputil"

	"dodo/apps/builtin/auth"
	"dodo/store/util/errs"
)

// maxPreflightBody leaves room for an "OK" or a list of methods.
const maxPreflightBody = 64

// admit decides on a request for a guarded app, as auth's Gate does, and also lets a CORS preflight through.
func (s *Server) admit(w http.ResponseWriter, r *http.Request, app auth.Guarded, from string) (http.Header, bool) {
	if !s.auth.IsPreflight(r, app) {
		return s.auth.Gate(w, r, app)
	}
	site, _ := app.SiteAt(r.Host, r.URL.Path)
	err := s.tryPreflight(r, target{PrivateClient{app.Env, from}, app.Name, site})
	if err != nil {
		http.Error(w, app.Name+" "+errs.ForPage(err)+".", http.StatusForbidden)
		return nil, false
	}
	return http.Header{}, true
}

// tryPreflight sees how the app answers, before the visitor does. Anybody can send a request that
// looks like a preflight, and an app that ignores the method would answer it with a guarded page.
func (s *Server) tryPreflight(r *http.Request, t target) error {
	ctx, cancel := context.WithTimeout(context.WithValue(r.Context(), targetKey{}, t), headerTimeout)
	defer cancel()
	out := r.Clone(ctx)
	out.Body, out.ContentLength, out.TransferEncoding = nil, 0, nil
	// The limit is for the page as it is read, and a compressed one is shorter.
	out.Header.Del("Accept-Encoding")
	t.rewrite(&httputil.ProxyRequest{In: r, Out: out}, nil)
	answer, err := s.pods.RoundTrip(out)
	if err != nil {
		return errs.Unavailable.Errorf("does not answer").Hint("it may be stopped or starting")
	}
	defer func() { _ = answer.Body.Close() }() // it was only read
	if answer.StatusCode/100 != 2 || answer.Header.Get("Access-Control-Allow-Origin") == "" {
		return errs.Denied.Errorf("does not allow this cross-origin request").Hint("turn on CORS in the app")
	}
	body, err := io.ReadAll(io.LimitReader(answer.Body, maxPreflightBody+1))
	if err != nil || len(body) > maxPreflightBody {
		return errs.Denied.Errorf("answers OPTIONS with a page, which needs sign-in").
			Hint("make it send at most %d bytes", maxPreflightBody)
	}
	return nil
}
