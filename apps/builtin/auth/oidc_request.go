package auth

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/zitadel/oidc/v3/pkg/oidc"
	"github.com/zitadel/oidc/v3/pkg/op"

	"dodo/store"
	"dodo/store/util/errs"
)

// request is an app's request to sign a member in. It is stored only once the
// member is known, so unauthenticated visitors can fill no memory.
type request struct {
	grant
	asked oidc.AuthRequest
	// spent means that its code has been exchanged.
	spent atomic.Bool
}

func (r *request) GetID() string                      { return r.id }
func (r *request) GetACR() string                     { return "" }
func (r *request) GetNonce() string                   { return r.asked.Nonce }
func (r *request) GetRedirectURI() string             { return r.asked.RedirectURI }
func (r *request) GetResponseType() oidc.ResponseType { return r.asked.ResponseType }
func (r *request) GetResponseMode() oidc.ResponseMode { return r.asked.ResponseMode }
func (r *request) GetState() string                   { return r.asked.State }
func (r *request) Done() bool                         { return true }

func (r *request) GetCodeChallenge() *oidc.CodeChallenge {
	if r.asked.CodeChallenge == "" {
		return nil
	}
	return &oidc.CodeChallenge{Challenge: r.asked.CodeChallenge, Method: r.asked.CodeChallengeMethod}
}

var errNoRequest = errs.NotFound.Errorf("this sign-in has expired").Hint("open the app again")

func (p *provider) CreateAuthRequest(
	ctx context.Context, asked *oidc.AuthRequest, hinted string,
) (op.AuthRequest, error) {
	if asked.CodeChallenge != "" && asked.CodeChallengeMethod != oidc.CodeChallengeMethodS256 {
		return nil, oidc.ErrInvalidRequest().WithDescription("code_challenge_method must be S256")
	}
	c, err := p.readClient(asked.ClientID)
	if err != nil {
		return nil, err
	}
	r := browserOf(ctx).r
	who, known := p.Visitor(p.env, r)
	tooOld := asked.MaxAge != nil && time.Since(who.Since).Seconds() > float64(*asked.MaxAge)
	stale := known && (tooOld || hinted != "" && hinted != who.ID)
	silent := slices.Contains(asked.Prompt, oidc.PromptNone)
	switch {
	case silent && (!known || stale):
		return nil, oidc.ErrLoginRequired()
	case !known || stale:
		// Once the member has signed in, these are met.
		again := maps.Clone(r.Form)
		for _, name := range []string{"prompt", "max_age", "id_token_hint"} {
			again.Del(name)
		}
		return &request{grant: grant{id: SignInURL(authorizePath+"?"+again.Encode()) + "&again=1"}}, nil
	case silent && !c.admits(who.Identity):
		return nil, oidc.ErrAccessDenied()
	case !c.admits(who.Identity):
		return &request{grant: grant{id: deniedURL(c.name, authorizePath+"?"+r.Form.Encode())}}, nil
	}
	req := &request{asked: *asked, grant: grant{newToken(), store.Token{
		Session: store.Session{Member: who.ID, Started: who.Since},
		From:    who.Session,
		App:     c.name,
		Scopes:  asked.Scopes,
	}}}
	p.requests.put(p.env.Key(req.id), who.ID, req)
	return req, nil
}

// AuthRequestByID is asked when the browser comes for its code.
func (p *provider) AuthRequestByID(ctx context.Context, id string) (op.AuthRequest, error) {
	req, ok := p.requests.peek(p.env.Key(id))
	who, _ := p.Visitor(p.env, browserOf(ctx).r)
	if !ok || who.Session != req.From {
		return nil, errNoRequest
	}
	return req, nil
}

func (p *provider) SaveAuthCode(_ context.Context, id, code string) error {
	req, ok := p.requests.take(p.env.Key(id))
	if !ok {
		return errNoRequest
	}
	p.codes.put(p.env.Key(digest(code)), req.Member, req)
	return nil
}

// AuthRequestByCode leaves the code, which the library has not yet seen the
// client's secret for. Many clients try one way of sending that, and then another.
func (p *provider) AuthRequestByCode(_ context.Context, code string) (op.AuthRequest, error) {
	req, ok := p.codes.peek(p.env.Key(digest(code)))
	if !ok {
		return nil, errNoRequest
	}
	return req, nil
}

// DeleteAuthRequest has nothing to do: a second use of a code is found when its token is stored.
func (p *provider) DeleteAuthRequest(context.Context, string) error { return nil }

// TerminateSessionFromRequest signs out at once only for an app that shows the
// member's own token. Otherwise any page could do it, so the member is asked.
func (p *provider) TerminateSessionFromRequest(ctx context.Context, req *op.EndSessionRequest) (string, error) {
	b := browserOf(ctx)
	who, known := p.Visitor(p.env, b.r)
	if known && who.ID != req.UserID {
		return LogoutPath, nil
	}
	if req.UserID == "" {
		return req.RedirectURI, nil
	}
	next := req.RedirectURI
	err := p.store.Update(func(tx *store.Tx) error {
		if known {
			SignOut(tx, b.w, p.env, who.Session)
			p.signedOut(tx)
			next = p.AfterSignOut(tx, p.env, who.ID, req.ClientID, next)
		}
		store.Tokens.DeleteWhere(tx, p.env.Key(""), func(t store.Token) bool {
			return t.Member == req.UserID && t.App == req.ClientID
		})
		return nil
	})
	return next, err
}

func (p *provider) TerminateSession(context.Context, string, string) error {
	return errors.ErrUnsupported
}
