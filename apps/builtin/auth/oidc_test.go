package auth

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-jose/go-jose/v4"

	"dodo/store"
	"dodo/store/util/expect"
)

const (
	callback = "https://forge.home.test/back"
	verifier = "a-verifier-has-at-least-forty-three-characters"
)

// sharedKey spares all tests but one the making of an RSA key.
var sharedKey = sync.OnceValues(func() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, 2048) })

// newProvider returns ana's browser, in an environment whose apps forge and notes have clients.
// forge is open to the group crew.
func newProvider(t *testing.T) *testBrowser {
	f := newFixture(t)
	key, err := sharedKey()
	expect.Must(t, err)
	f.update(func(tx *store.Tx) { tx.Seal(sealedName(home, "signing-key"), x509.MarshalPKCS1PrivateKey(key)) })
	f.install("forge", store.Access{Callbacks: []string{callback}, Groups: []string{"crew"}})
	f.install("notes", store.Access{Callbacks: []string{"https://notes.home.test/back"}})
	b := f.browser()
	b.stopAt = "/back"
	b.signIn(f.ana)
	return b
}

// with returns a form with some values changed, from pairs of name and value.
func with(form url.Values, changes ...string) url.Values {
	for pair := range slices.Chunk(changes, 2) {
		form.Set(pair[0], pair[1])
	}
	return form
}

func (b *testBrowser) authorize(changes ...string) page {
	sum := sha256.Sum256([]byte(verifier))
	challenge := base64.RawURLEncoding.EncodeToString(sum[:])
	query := with(url.Values{},
		"client_id", "forge", "redirect_uri", callback, "response_type", "code", "state", "s1", "nonce", "n1",
		"scope", "openid profile email offline_access", "code_challenge", challenge, "code_challenge_method", "S256")
	return b.open(portalURL + authorizePath + "?" + with(query, changes...).Encode())
}

// result returns a parameter with which the browser is sent back to the app.
func (p page) result(name string) string {
	p.Helper()
	back, err := url.Parse(p.location)
	expect.Must(p.T, err)
	if !strings.HasPrefix(p.location, callback+"?") || back.Query().Get("state") != "s1" || !back.Query().Has(name) {
		p.Fatalf("no %s came back from %s (%d), which leads to %q:\n%s", name, p.url, p.status, p.location, p.body)
	}
	return back.Query().Get(name)
}

// answer has the fields of all the provider's JSON that these tests read.
type answer struct {
	Error        string
	AccessToken  string `json:"access_token"`
	RefreshToken string `json:"refresh_token"`
	IDToken      string `json:"id_token"`
	Active       bool

	Iss, Sub, Nonce, Name, Email string
	Groups                       []string
}

func (f *fixture) answerTo(r *http.Request) (a answer) {
	f.Helper()
	w := httptest.NewRecorder()
	f.ServeHTTP(w, r)
	if err := json.Unmarshal(w.Body.Bytes(), &a); err != nil {
		a.Error = strings.TrimSpace(w.Body.String())
	}
	return a
}

// post is a request of an app's own to an endpoint.
func (f *fixture) post(endpoint, app, secret string, form url.Values) answer {
	r := httptest.NewRequest(http.MethodPost, portalURL+oidcFolder+endpoint, strings.NewReader(form.Encode()))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	r.SetBasicAuth(app, secret)
	return f.answerTo(r)
}

func codeForm(code string) url.Values {
	return with(url.Values{},
		"grant_type", "authorization_code", "code", code, "redirect_uri", callback, "code_verifier", verifier)
}

func (f *fixture) token(form url.Values) answer {
	return f.post("token", "forge", secretOf("forge"), form)
}

func (f *fixture) refresh(token string) answer {
	return f.token(url.Values{"grant_type": {"refresh_token"}, "refresh_token": {token}})
}

func (f *fixture) userinfo(token string) answer {
	r := httptest.NewRequest(http.MethodGet, portalURL+oidcFolder+"userinfo", nil)
	r.Header.Set("Authorization", "Bearer "+token)
	return f.answerTo(r)
}

// tokens signs the browser's member in to forge.
func (b *testBrowser) tokens(changes ...string) answer {
	b.Helper()
	tokens := b.token(codeForm(b.authorize(changes...).result("code")))
	if tokens.AccessToken == "" {
		b.Fatalf("got %+v", tokens)
	}
	return tokens
}

func (f *fixture) wantEnded(tokens answer) {
	f.Helper()
	if info := f.userinfo(tokens.AccessToken); info.Sub != "" || !strings.Contains(info.Error, "access_denied") {
		f.Errorf("the access token gives %+v", info)
	}
	if again := f.refresh(tokens.RefreshToken); again.Error != "invalid_grant" {
		f.Errorf("the refresh token gives %+v", again)
	}
}

func TestDiscoveryOffersOnlyTheCodeFlow(t *testing.T) {
	newFixture(t).browser().open(portalURL + "/.well-known/openid-configuration").
		shows(`"issuer":"` + portalURL + `"`).
		shows(`"token_endpoint":"` + portalURL + `/oidc/token"`).
		shows(`"response_types_supported":["code"]`).
		shows(`"grant_types_supported":["authorization_code","refresh_token"]`).
		shows(`"code_challenge_methods_supported":["S256"]`)
}

func TestTheCodeFlowGivesASignedIdentity(t *testing.T) {
	b := newProvider(t)
	tokens := b.tokens()
	var keys jose.JSONWebKeySet
	expect.Must(t, json.Unmarshal([]byte(b.open(portalURL+oidcFolder+"keys").body), &keys))
	signed, err := jose.ParseSignedCompact(tokens.IDToken, []jose.SignatureAlgorithm{jose.RS256})
	expect.Must(t, err)
	payload, err := signed.Verify(keys)
	expect.Must(t, err)
	var claims answer
	expect.Must(t, json.Unmarshal(payload, &claims))
	if claims.Iss != portalURL || claims.Nonce != "n1" {
		t.Errorf("the ID token has %s", payload)
	}
	for _, got := range []answer{claims, b.userinfo(tokens.AccessToken)} {
		isAna := got.Sub == b.ana.ID && got.Name == "ana" && got.Email == "ana@example.org"
		if !isAna || !slices.Equal(got.Groups, []string{"crew"}) {
			t.Errorf("got %+v", got)
		}
	}

	plain := b.tokens("scope", "openid")
	info := b.userinfo(plain.AccessToken)
	if plain.RefreshToken != "" || info.Sub != b.ana.ID || info.Name+info.Email != "" || info.Groups != nil {
		t.Errorf("the scope openid alone gives %+v and %+v", plain, info)
	}
}

func TestWhoGetsNoCode(t *testing.T) {
	b := newProvider(t)
	b.authorize("redirect_uri", "https://elsewhere.test/back").shows("redirect_uri is missing in the client")
	b.authorize("client_id", "nobody").shows("unable to retrieve client")
	b.authorize("max_age", "0").shows("portal page " + SignInPath)
	wantError := func(p page, want string) {
		t.Helper()
		if got := p.result("error"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	wantError(b.authorize("code_challenge_method", "plain"), "invalid_request")
	wantError(b.authorize("prompt", "none", "max_age", "0"), "login_required")

	other := b.browser()
	other.stopAt = b.stopAt
	wantError(other.authorize("prompt", "none"), "login_required")
	signInPage, err := url.Parse(other.authorize().shows("portal page " + SignInPath).url)
	expect.Must(t, err)
	other.signIn(b.ben)
	other.authorize().shows("portal page " + DeniedPath)
	wantError(other.authorize("prompt", "none"), "access_denied")
	other.signIn(b.ana)
	other.open(portalURL + signInPage.Query().Get("next")).result("code")

	b.stopAt = "/callback"
	other.open(b.authorize().location).shows("this sign-in has expired")
}

func TestACodeNeedsItsClientAndVerifierAndWorksOnce(t *testing.T) {
	b := newProvider(t)
	code := b.authorize().result("code")
	for _, c := range []struct {
		what, app, secret string
		form              url.Values
		want              string
	}{
		{"a wrong secret", "forge", "wrong", codeForm(code), "invalid_client"},
		{"another client", "notes", secretOf("notes"), codeForm(code), "invalid_grant"},
		{"a wrong verifier", "forge", secretOf("forge"), with(codeForm(code), "code_verifier", "x"), "invalid_grant"},
		{"no verifier", "forge", secretOf("forge"), with(codeForm(code), "code_verifier", ""), "invalid_request"},
		{"a wrong code", "forge", secretOf("forge"), codeForm("x"), "invalid_grant"},
	} {
		if got := b.post("token", c.app, c.secret, c.form); got.Error != c.want || got.AccessToken != "" {
			t.Errorf("%s gives %+v, want %s", c.what, got, c.want)
		}
	}
	tokens := b.token(codeForm(code))
	if again := b.token(codeForm(code)); tokens.AccessToken == "" || again.Error != "invalid_grant" {
		t.Fatalf("got %+v, and then %+v", tokens, again)
	}
	b.wantEnded(tokens)
}

func TestACodeEndsWhenItsSessionNeedsASecondFactor(t *testing.T) {
	b := newProvider(t)
	code := b.authorize().result("code")
	b.update(func(tx *store.Tx) { RequireSecondFactor(tx, home, true) })
	expect.Equal(t, "the error", b.token(codeForm(code)).Error, "invalid_grant")
}

func TestARefreshTokenThatComesTwiceEndsTheGrant(t *testing.T) {
	b := newProvider(t)
	first := b.tokens()
	second := b.refresh(first.RefreshToken)
	if second.RefreshToken == first.RefreshToken || b.userinfo(second.AccessToken).Name != "ana" {
		t.Fatalf("refreshing gave %+v", second)
	}
	if again := b.refresh(first.RefreshToken); again.Error != "invalid_grant" {
		t.Errorf("got %+v", again)
	}
	b.wantEnded(second)
}

func TestWhatEndsTokens(t *testing.T) {
	for name, end := range map[string]func(*store.Tx, Visitor){
		"signing out":       func(tx *store.Tx, who Visitor) { SignOut(tx, httptest.NewRecorder(), home, who.Session) },
		"a new password":    func(tx *store.Tx, who Visitor) { SetPassword(tx, home, who.Member, "hash", "") },
		"removal":           func(tx *store.Tx, who Visitor) { Remove(tx, home, who.Member) },
		"leaving the group": func(tx *store.Tx, _ Visitor) { DeleteGroup(tx, home, "crew") },
		"the app's removal": func(tx *store.Tx, _ Visitor) { ForgetClient(tx, home, "forge") },
	} {
		t.Run(name, func(t *testing.T) {
			b := newProvider(t)
			tokens := b.tokens()
			// Signing in again passes the tokens on to the new session.
			who := b.signIn(b.ana)
			if info := b.userinfo(tokens.AccessToken); info.Name != "ana" {
				t.Fatalf("got %+v", info)
			}
			b.update(func(tx *store.Tx) { end(tx, who) })
			b.wantEnded(tokens)
		})
	}
}

func TestOnlyItsAppInspectsOrRevokesAToken(t *testing.T) {
	b := newProvider(t)
	tokens := b.tokens()
	as := func(app, endpoint, token string) answer {
		return b.post(endpoint, app, secretOf(app), url.Values{"token": {token}})
	}
	as("notes", "revoke", tokens.RefreshToken)
	own, others := as("forge", "introspect", tokens.AccessToken), as("notes", "introspect", tokens.AccessToken)
	if !own.Active || own.Sub != b.ana.ID || others.Active {
		t.Errorf("forge is told %+v, and notes %+v", own, others)
	}
	as("forge", "revoke", tokens.RefreshToken)
	b.wantEnded(tokens)
}

func TestAnAppSignsOutOnlyWithTheMembersToken(t *testing.T) {
	b := newProvider(t)
	tokens := b.tokens()
	b.open(portalURL + oidcFolder + "logout").shows("portal page " + LogoutPath)
	if b.visitor() != "ana" {
		t.Fatal("a request with no token has ended the session")
	}
	b.open(portalURL + oidcFolder + "logout?id_token_hint=" + tokens.IDToken).shows("portal page " + SignedOutPath)
	if b.visitor() != "" || b.signOuts != 1 {
		t.Errorf("%q is signed in, after %d sign-outs", b.visitor(), b.signOuts)
	}
	b.wantEnded(tokens)
}
