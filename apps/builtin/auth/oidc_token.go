package auth

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zitadel/oidc/v3/pkg/oidc"
	"github.com/zitadel/oidc/v3/pkg/op"

	"dodo/store"
)

// Each sign-in to an app is one stored record. An access token is ID.EXPIRY,
// which the library encrypts. A refresh token is ID.SECRET, and works once.
const (
	accessLife  = time.Hour
	refreshLife = 30 * 24 * time.Hour
)

type grant struct {
	id string
	store.Token
}

func (g *grant) GetAMR() []string                 { return nil }
func (g *grant) GetAudience() []string            { return []string{g.App} }
func (g *grant) GetAuthTime() time.Time           { return g.Started }
func (g *grant) GetClientID() string              { return g.App }
func (g *grant) GetScopes() []string              { return g.Scopes }
func (g *grant) GetSubject() string               { return g.Member }
func (g *grant) SetCurrentScopes(scopes []string) { g.Scopes = scopes }

var errNoToken = errors.New("the token is not valid")

// holder returns a token's member, for as long as they may open its app.
func (p *provider) holder(tx *store.Tx, t store.Token) (Identity, error) {
	who, ok := Identify(tx, p.env, t.Member)
	c, err := p.client(tx, t.App)
	if !ok || err != nil || !c.admits(who) {
		return who, errNoToken
	}
	return who, nil
}

func (p *provider) find(token string) (g *grant, who Identity, err error) {
	id, _, _ := strings.Cut(token, ".")
	err = p.store.View(func(tx *store.Tx) error {
		t, _ := store.Tokens.Get(tx, p.env.Key(id))
		g = &grant{id, t}
		if isPast(t.Expires) {
			return errNoToken
		}
		who, err = p.holder(tx, t)
		return err
	})
	return g, who, err
}

// issued is what an app gets for a code or a refresh token.
type issued struct {
	access, refresh string
	expires         time.Time
}

// issue stores a grant with a new refresh token, if it is to have one. A code or
// refresh token that comes a second time has been copied, and ends the grant.
func (p *provider) issue(req op.TokenRequest, refresh bool) (issued, error) {
	g, isRefresh := req.(*grant)
	code, isCode := req.(*request)
	if isCode {
		g = &code.grant
	} else if !isRefresh {
		return issued{}, oidc.ErrUnsupportedGrantType()
	}
	expires := time.Now().UTC().Add(accessLife)
	tokens := issued{access: g.id + "." + strconv.FormatInt(expires.Unix(), 10), expires: expires}
	t := g.Token
	t.Expires = expires
	if refresh {
		tokens.refresh = g.id + "." + newToken()
		t.Refresh, t.Expires = digest(tokens.refresh), time.Now().UTC().Add(refreshLife)
	}
	// An invalid request commits too, as it must delete the grant.
	var valid bool
	err := p.store.Update(func(tx *store.Tx) error {
		if isRefresh {
			stored, _ := store.Tokens.Get(tx, p.env.Key(g.id))
			valid, t.Scopes = stored.Refresh == g.Refresh, stored.Scopes
		} else {
			wasSpent := code.spent.Swap(true)
			_, isSignedIn := Resume(tx, p.env, t.From)
			valid = !wasSpent && isSignedIn
		}
		store.Tokens.Delete(tx, p.env.Key(g.id))
		if _, err := p.holder(tx, t); err != nil {
			valid = false
		}
		if valid {
			makeRoom(tx, store.Tokens, p.env, t.Member, func(t store.Token) store.Session { return t.Session })
			store.Tokens.Put(tx, p.env.Key(g.id), t)
		}
		return nil
	})
	if err != nil {
		return issued{}, err
	}
	if !valid {
		return issued{}, oidc.ErrInvalidGrant().WithDescription("it has been used or withdrawn")
	}
	return tokens, nil
}

func (p *provider) CreateAccessToken(_ context.Context, req op.TokenRequest) (string, time.Time, error) {
	tokens, err := p.issue(req, false)
	return tokens.access, tokens.expires, err
}

func (p *provider) CreateAccessAndRefreshTokens(
	_ context.Context, req op.TokenRequest, _ string,
) (access, refresh string, expires time.Time, err error) {
	tokens, err := p.issue(req, true)
	return tokens.access, tokens.refresh, tokens.expires, err
}

// TokenRequestByRefreshToken leaves it to issue to find out whether the token is the latest.
func (p *provider) TokenRequestByRefreshToken(_ context.Context, token string) (op.RefreshTokenRequest, error) {
	g, _, err := p.find(token)
	if err != nil {
		return nil, err
	}
	g.Refresh = digest(token)
	return g, nil
}

func (p *provider) GetRefreshTokenInfo(_ context.Context, _, token string) (member, id string, err error) {
	g, _, err := p.find(token)
	if err != nil || g.Refresh != digest(token) {
		return "", "", op.ErrInvalidRefreshToken
	}
	return g.Member, g.id, nil
}

func (p *provider) RevokeToken(_ context.Context, token, member, app string) *oidc.Error {
	g, _, err := p.find(token)
	if err != nil || g.App != app || g.Member != member {
		return nil // RFC 7009: an unknown token is no error
	}
	err = p.store.Update(func(tx *store.Tx) error {
		store.Tokens.Delete(tx, p.env.Key(g.id))
		return nil
	})
	if err != nil {
		return oidc.ErrServerError().WithParent(err)
	}
	return nil
}

func (p *provider) findAccess(token string) (*grant, Identity, time.Time, error) {
	g, who, err := p.find(token)
	_, spelled, _ := strings.Cut(token, ".")
	expiry, _ := strconv.ParseInt(spelled, 10, 64) // zero is long past
	if isPast(time.Unix(expiry, 0)) {
		err = errNoToken
	}
	return g, who, time.Unix(expiry, 0), err
}

// describe gives the groups with the profile too, as many apps cannot ask for another scope.
func (p *provider) describe(info *oidc.UserInfo, who Identity, scopes []string) {
	info.Subject = who.ID
	if slices.Contains(scopes, oidc.ScopeProfile) {
		info.Name, info.Nickname, info.PreferredUsername = who.Name, who.Name, who.Name
	}
	if slices.Contains(scopes, oidc.ScopeEmail) {
		// Only an admin sets an address. One that is made from a name proves nothing.
		info.Email, info.EmailVerified = who.Address(p.env), who.Email != ""
	}
	if slices.Contains(scopes, groupsScope) || slices.Contains(scopes, oidc.ScopeProfile) {
		info.AppendClaims("groups", append([]string{}, who.Groups...))
	}
}

func (p *provider) SetUserinfoFromScopes(
	_ context.Context, info *oidc.UserInfo, member, app string, scopes []string,
) error {
	return p.store.View(func(tx *store.Tx) error {
		who, err := p.holder(tx, store.Token{Session: store.Session{Member: member}, App: app})
		if err != nil {
			return err
		}
		p.describe(info, who, scopes)
		return nil
	})
}

func (p *provider) SetUserinfoFromToken(_ context.Context, info *oidc.UserInfo, token, _, _ string) error {
	g, who, _, err := p.findAccess(token)
	if err != nil {
		return oidc.ErrAccessDenied().WithDescription("%v", err)
	}
	p.describe(info, who, g.Scopes)
	return nil
}

func (p *provider) SetIntrospectionFromToken(
	_ context.Context, out *oidc.IntrospectionResponse, token, _, app string,
) error {
	g, who, expires, err := p.findAccess(token)
	if err != nil || g.App != app {
		return errNoToken
	}
	info := new(oidc.UserInfo)
	p.describe(info, who, g.Scopes)
	out.SetUserInfo(info)
	out.Scope, out.ClientID, out.Expiration = g.Scopes, g.App, oidc.FromTime(expires)
	return nil
}

func (p *provider) GetPrivateClaimsFromScopes(context.Context, string, string, []string) (map[string]any, error) {
	return nil, nil
}
