package auth

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-jose/go-jose/v4"
	"github.com/rs/cors"
	"github.com/zitadel/oidc/v3/pkg/oidc"
	"github.com/zitadel/oidc/v3/pkg/op"

	"dodo/store"
)

// Pages of the portal that the provider sends browsers to.
const (
	SignInPath = "/login"
	LogoutPath = "/logout"
	// DeniedPath tells a member that an app's groups leave them out.
	DeniedPath = "/denied"
)

const (
	oidcFolder    = "/oidc/"
	authorizePath = oidcFolder + "authorize"
	groupsScope   = "groups"
)

// IsOIDC reports whether a path of the portal is the provider's.
func IsOIDC(path string) bool {
	return path == oidc.DiscoveryEndpoint || strings.HasPrefix(path, oidcFolder)
}

// Issuer is the address of an environment's provider.
func Issuer(env store.Env) string { return "https://" + env.Portal() }

// provider is one environment's. It is the library's storage.
type provider struct {
	*Service
	env store.Env
	key signingKey
	op  *op.Provider
}

// browser is the request that the library is serving, which it does not pass on.
type browser struct {
	w http.ResponseWriter
	r *http.Request
}

func browserOf(ctx context.Context) browser {
	b, _ := ctx.Value(browser{}).(browser)
	return b
}

// ServeOIDC serves the paths for which IsOIDC holds.
func (s *Service) ServeOIDC(w http.ResponseWriter, r *http.Request, env store.Env) {
	p, err := s.provider(env)
	if err != nil {
		slog.Error("cannot start an OpenID provider", "env", env.Name, "error", err)
		http.Error(w, "sign-in is not available", http.StatusInternalServerError)
		return
	}
	// The library parses only its own copy of the request.
	if err := r.ParseForm(); err != nil {
		http.Error(w, "the form is not valid", http.StatusBadRequest)
		return
	}
	r = r.WithContext(context.WithValue(op.ContextWithIssuer(r.Context(), Issuer(env)), browser{}, browser{w, r}))
	if r.URL.Path != oidc.DiscoveryEndpoint {
		p.op.ServeHTTP(w, r)
		return
	}
	// The library offers flows that no client here may use.
	offer := op.CreateDiscoveryConfig(r.Context(), p.op, p)
	offer.ResponseTypesSupported = []string{string(oidc.ResponseTypeCode)}
	offer.GrantTypesSupported = client{}.GrantTypes()
	offer.DeviceAuthorizationEndpoint = ""
	offer.TokenEndpointAuthMethodsSupported = []oidc.AuthMethod{oidc.AuthMethodBasic, oidc.AuthMethodPost}
	w.Header().Set("Access-Control-Allow-Origin", "*")
	op.Discover(w, offer)
}

func (s *Service) provider(env store.Env) (*provider, error) {
	if known, ok := s.providers.Load(env.ID); ok {
		return known.(*provider), nil
	}
	secret, err := s.SetUp(env)
	if err != nil {
		return nil, err
	}
	p := &provider{Service: s, env: env}
	p.key, err = s.signingKey(env)
	if err != nil {
		return nil, err
	}
	at := func(name string) *op.Endpoint { return op.NewEndpoint(oidcFolder[1:] + name) }
	config := &op.Config{
		DefaultLogoutRedirectURI: Issuer(env) + SignInPath,
		CodeMethodS256:           true,
		AuthMethodPost:           true,
		GrantTypeRefreshToken:    true,
		SupportedScopes: []string{
			oidc.ScopeOpenID, oidc.ScopeProfile, oidc.ScopeEmail, groupsScope, oidc.ScopeOfflineAccess,
		},
		SupportedClaims: strings.Fields(
			"sub iss aud exp iat auth_time nonce name nickname preferred_username email email_verified groups"),
	}
	p.op, err = op.NewProvider(config, p, op.StaticIssuer(Issuer(env)),
		op.WithCustomEndpoints(at("authorize"), at("token"), at("userinfo"), at("revoke"), at("logout"), at("keys")),
		op.WithCustomIntrospectionEndpoint(at("introspect")),
		// The default allows cookies, with which a sibling's page could read a member's code.
		op.WithCORSOptions(&cors.Options{AllowedHeaders: []string{"Authorization", "Content-Type"}}),
		// The default also accepts an older form, which has no integrity check.
		op.WithCrypto(op.NewAES256GCMCrypto(sha256.Sum256([]byte(mac(secret, "tokens"))), "")))
	if err != nil {
		return nil, err
	}
	s.providers.Store(env.ID, p)
	return p, nil
}

// signingKey is RSA, the one kind that every client must accept. It takes long
// to make, so an environment gets it at first use.
func (s *Service) signingKey(env store.Env) (signingKey, error) {
	der, err := s.store.SecretOnce(sealedName(env, "signing-key"), func() ([]byte, error) {
		key, err := rsa.GenerateKey(rand.Reader, 2048)
		if err != nil {
			return nil, err
		}
		return x509.MarshalPKCS1PrivateKey(key), nil
	})
	if err != nil {
		return signingKey{}, err
	}
	key, err := x509.ParsePKCS1PrivateKey(der)
	return signingKey{key}, err
}

type signingKey struct{ private *rsa.PrivateKey }

func (k signingKey) ID() string                                { return digest(k.private.N.String())[:16] }
func (k signingKey) Key() any                                  { return k.private }
func (signingKey) SignatureAlgorithm() jose.SignatureAlgorithm { return jose.RS256 }

type publicKey struct{ signingKey }

func (k publicKey) Key() any                         { return &k.private.PublicKey }
func (publicKey) Algorithm() jose.SignatureAlgorithm { return jose.RS256 }
func (publicKey) Use() string                        { return "sig" }

func (p *provider) SigningKey(context.Context) (op.SigningKey, error) { return p.key, nil }
func (p *provider) KeySet(context.Context) ([]op.Key, error)          { return []op.Key{publicKey{p.key}}, nil }
func (p *provider) Health(context.Context) error                      { return nil }

func (p *provider) SignatureAlgorithms(context.Context) ([]jose.SignatureAlgorithm, error) {
	return []jose.SignatureAlgorithm{jose.RS256}, nil
}

// deniedURL names the app, and the path at which its sign-in can be tried again.
func deniedURL(app, next string) string {
	return DeniedPath + "?" + url.Values{"app": {app}, "next": {next}}.Encode()
}

// IsLapsedOIDC reports whether a browser comes for the code of a sign-in that is no longer under way.
func (s *Service) IsLapsedOIDC(env store.Env, r *http.Request) bool {
	if r.URL.Path != authorizePath+"/callback" {
		return false
	}
	_, isUnderWay := s.requests.peek(env.Key(r.URL.Query().Get("id")))
	return !isUnderWay
}

// SignInURL leads to the portal's sign-in, and from there to one of its paths.
func SignInURL(next string) string { return SignInPath + "?next=" + url.QueryEscape(next) }
