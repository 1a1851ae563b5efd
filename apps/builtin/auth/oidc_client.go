package auth

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/zitadel/oidc/v3/pkg/oidc"
	"github.com/zitadel/oidc/v3/pkg/op"

	"dodo/store"
)

// client is an app that has callbacks. It exists for exactly as long as that does.
type client struct {
	name string
	// revisions are the one in force and one that is starting, each if it has callbacks.
	// Both may sign members in, and the first says which members.
	revisions []store.Revision
}

var errNoClient = errors.New("there is no such client")

func (p *provider) client(tx *store.Tx, name string) (client, error) {
	app, _ := store.Apps.Get(tx, store.Key(p.env.Name, name))
	revisions := []store.Revision{app.InForce()}
	if app.Error == "" && app.Desired.Hash != app.InForce().Hash {
		revisions = append(revisions, app.Desired)
	}
	revisions = slices.DeleteFunc(revisions, func(r store.Revision) bool { return len(r.Access.Callbacks) == 0 })
	if len(revisions) == 0 || app.Desired.Hash == "" {
		return client{}, errNoClient
	}
	return client{name, revisions}, nil
}

func (c client) admits(who Identity) bool { return who.MayOpen(c.revisions[0].Access) }

func (p *provider) readClient(name string) (c client, err error) {
	err = p.store.View(func(tx *store.Tx) error {
		c, err = p.client(tx, name)
		return err
	})
	return c, err
}

// ForgetClient ends the tokens of an app that is removed.
func ForgetClient(tx *store.Tx, env store.Env, app string) {
	store.Tokens.DeleteWhere(tx, env.Key(""), func(t store.Token) bool { return t.App == app })
}

func (p *provider) GetClientByClientID(_ context.Context, name string) (op.Client, error) {
	c, err := p.readClient(name)
	if err != nil {
		return nil, oidc.ErrInvalidClient().WithParent(err)
	}
	return c, nil
}

func (p *provider) AuthorizeClientIDSecret(_ context.Context, name, given string) error {
	c, err := p.readClient(name)
	if err != nil {
		return err
	}
	for _, revision := range c.revisions {
		secret, err := p.clientSecret(p.env, name, revision)
		if err != nil {
			return err
		}
		if secret != "" && equal(secret, given) {
			return nil
		}
	}
	return errors.New("the client's secret is wrong")
}

func (p *provider) GetKeyByIDAndClientID(context.Context, string, string) (*jose.JSONWebKey, error) {
	return nil, errors.ErrUnsupported
}

func (p *provider) ValidateJWTProfileScopes(context.Context, string, []string) ([]string, error) {
	return nil, errors.ErrUnsupported
}

func (c client) GetID() string              { return c.name }
func (c client) RedirectURIGlobs() []string { return nil }

func (c client) RedirectURIs() (addresses []string) {
	for _, revision := range c.revisions {
		addresses = append(addresses, revision.Access.Callbacks...)
	}
	return addresses
}

func (c client) PostLogoutRedirectURIs() (addresses []string) {
	for _, revision := range c.revisions {
		addresses = append(addresses, revision.URLs...)
	}
	return addresses
}

// PostLogoutRedirectURIGlobs allow the app's own pages, three folders deep.
func (c client) PostLogoutRedirectURIGlobs() (globs []string) {
	for _, address := range c.PostLogoutRedirectURIs() {
		globs = append(globs, address+"/*", address+"/*/*", address+"/*/*/*")
	}
	return globs
}

// LoginURL takes a path in place of an ID, for a request that was not stored.
func (client) LoginURL(id string) string {
	if strings.HasPrefix(id, "/") {
		return id
	}
	return authorizePath + "/callback?id=" + url.QueryEscape(id)
}

func (client) GrantTypes() []oidc.GrantType {
	return []oidc.GrantType{oidc.GrantTypeCode, oidc.GrantTypeRefreshToken}
}

func unchanged(scopes []string) []string { return scopes }

func (client) ApplicationType() op.ApplicationType                          { return op.ApplicationTypeWeb }
func (client) AuthMethod() oidc.AuthMethod                                  { return oidc.AuthMethodBasic }
func (client) AccessTokenType() op.AccessTokenType                          { return op.AccessTokenTypeBearer }
func (client) IDTokenLifetime() time.Duration                               { return accessLife }
func (client) DevMode() bool                                                { return false }
func (client) RestrictAdditionalIdTokenScopes() func([]string) []string     { return unchanged }
func (client) RestrictAdditionalAccessTokenScopes() func([]string) []string { return unchanged }
func (client) IsScopeAllowed(scope string) bool                             { return scope == groupsScope }
func (client) IDTokenUserinfoClaimsAssertion() bool                         { return true }
func (client) ClockSkew() time.Duration                                     { return 0 }

func (client) ResponseTypes() []oidc.ResponseType {
	return []oidc.ResponseType{oidc.ResponseTypeCode}
}
