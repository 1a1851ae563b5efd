package redact

import (
	"strings"
	"testing"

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
