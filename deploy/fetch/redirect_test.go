package fetch

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestCredentialsFollowNoRedirectElsewhere(t *testing.T) {
	first := httptest.NewRequest(http.MethodGet, "https://charts.example.org/index.yaml", nil)
	for to, kept := range map[string]bool{
		"https://charts.example.org/new": true,
		"http://charts.example.org/":     false,
		"https://a.charts.example.org/":  false,
	} {
		next := httptest.NewRequest(http.MethodGet, to, nil)
		next.SetBasicAuth("ana", "secret")
		err := keepCredentialsHome(next, []*http.Request{first})
		if _, _, has := next.BasicAuth(); has != kept || err != nil {
			t.Errorf("to %s: sent %t, error %v", to, has, err)
		}
	}
}
