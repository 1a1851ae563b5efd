package tunnel

import (
	"crypto/ed25519"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

func newSigner(t testing.TB) ssh.Signer {
	_, private, err := ed25519.GenerateKey(nil)
	expect.Must(t, err)
	signer, err := ssh.NewSignerFromKey(private)
	expect.Must(t, err)
	return signer
}

func TestATokenSurvivesAMail(t *testing.T) {
	token := NewToken("[2001:db8::1]:2222", newSigner(t).PublicKey())
	spelled := token.Spell()
	wrapped := " " + spelled[:60] + "\r\n  " + spelled[60:] + "\n"
	for _, typed := range []string{spelled, strings.ToUpper(spelled), wrapped} {
		got, err := ParseToken(typed)
		expect.Must(t, err)
		expect.Equal(t, "the token", got, token)
	}
}

func TestEverySlipInATokenIsNoticed(t *testing.T) {
	spelled := NewToken("dodo.example.org:22", newSigner(t).PublicKey()).Spell()
	for i := range spelled {
		other := "a"
		if spelled[i] == 'a' {
			other = "b"
		}
		for _, typed := range []string{spelled[:i], spelled[:i] + spelled[i+1:], spelled[:i] + other + spelled[i+1:]} {
			_, err := ParseToken(typed)
			expect.Refused(t, err, errs.Invalid, "this token is mistyped")
		}
	}
}

func FuzzParseToken(f *testing.F) {
	f.Add(NewToken("192.0.2.1:22", newSigner(f).PublicKey()).Spell())
	f.Fuzz(func(t *testing.T, typed string) {
		token, err := ParseToken(typed)
		if again, _ := ParseToken(token.Spell()); err == nil && again != token {
			t.Errorf("%q is %+v, and then %+v", typed, token, again)
		}
	})
}
