package redact

import (
	"errors"
	"strings"
	"testing"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

func TestASecretIsHiddenWhereverTheTextIsCut(t *testing.T) {
	const secret = "correct-horse-battery"
	var hide Redactor
	hide.Add(secret)
	message := "bad value " + secret + " in field"
	for n := 1; n <= len(message); n++ {
		if got := hide.Text(text.Shorten(message, n)); strings.Contains(got, secret[:4]) {
			t.Errorf("cut at %d: %q", n, got)
		}
	}
	if got := hide.Text("nothing of it…"); got != "nothing of it…" {
		t.Errorf("got %q", got)
	}
}

func TestWhatTheFileShowsIsNotHidden(t *testing.T) {
	for _, c := range []struct{ secret, message, want string }{
		{"shop", "cannot pull acme/shop:1 from /v2/acme/shop/", "cannot pull acme/shop:1 from /v2/acme/shop/"},
		{"prod", "product is in mode prod", "product is in mode [secret]"},
		{"shop-password", "acme/shop:1 refused shop-password", "acme/shop:1 refused [secret]"},
		{"1234", "build a1234b has PIN 1234", "build a1234b has PIN [secret]"},
	} {
		var hide Redactor
		hide.ShowValues(map[string]any{"image": "acme/shop:1", "command": []any{"product", "--build=a1234b"}})
		hide.Add(c.secret)
		if got := hide.Text(c.message); got != c.want {
			t.Errorf("with the secret %s: got %q, want %q", c.secret, got, c.want)
		}
	}
}

func TestASecretIsHiddenInTheFormsThatComeBack(t *testing.T) {
	var hide Redactor
	for _, secret := range []string{"pass", "password", "first line\nsecond line", "on"} {
		hide.Add(secret)
	}
	for message, want := range map[string]string{
		"got password":                  "got [secret]",
		"got cGFzc3dvcmQ=":              "got [secret]",
		`got "first line\nsecond line"`: `got "[secret]"`,
		"near second line":              "near [secret]",
		"repair is on":                  "repair is on",
	} {
		if got := hide.Text(message); got != want {
			t.Errorf("%q became %q, want %q", message, got, want)
		}
	}
}

func TestAnErrorLosesItsSecretAndKeepsItsCodeAndHint(t *testing.T) {
	var hide Redactor
	hide.Add("hunter2")
	err := hide.Error(errs.Invalid.Errorf("hunter2 is short").Hint("try hunter2!"))
	want := errs.Report{Error: "[secret] is short", Hint: "try [secret]!", Code: errs.Invalid}
	if got := errs.ReportOf(err); got != want {
		t.Errorf("got %+v", got)
	}
	clean := errs.NotFound.Errorf("no such app")
	if !errors.Is(hide.Error(clean), clean) || hide.Error(nil) != nil {
		t.Error("an error with no secret was changed")
	}
}
