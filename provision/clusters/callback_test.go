package clusters

import (
	"strings"
	"testing"

	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

func TestAnIngressProvesOnlyItsOwnCluster(t *testing.T) {
	t.Parallel()
	r := newRegistry(t, ready("edge", nil), ready("core", nil))
	key, err := r.Store.Secret("cluster/edge/door-key")
	expect.Must(t, err)
	if name, ok := r.ClusterOfKey(string(key)); name != "edge" || !ok {
		t.Errorf("its own key proves %q: %v", name, ok)
	}
	swapped := strings.Replace(string(key), "edge", "core", 1)
	for _, wrong := range []string{"", "edge", "edge:", "gone:", string(key) + "x", swapped} {
		if name, ok := r.ClusterOfKey(wrong); ok {
			t.Errorf("%q proves %q", wrong, name)
		}
	}
}

func TestAnAdvertisedURLIsOnlyASchemeAndAHost(t *testing.T) {
	for _, typed := range []string{"http://192.0.2.7:8280", "https://dodo.test/", "http://[2001:db8::1]"} {
		expect.Must(t, CheckAdvertiseURL(typed))
	}
	for _, typed := range []string{
		"", "dodo.test:8280", "ftp://dodo.test", "http://:8280", "http://dodo.test/a", "http://a@dodo.test",
		"http://dodo.test?a",
	} {
		expect.Refused(t, CheckAdvertiseURL(typed), errs.Invalid, "is not where an ingress can reach dodo")
	}
}

// An address in a URL is only parsed, and nothing is sent to it.
func TestACallbackAddressIsOneThatAPodCanReach(t *testing.T) {
	var r Registry
	for address, want := range map[string]string{
		"http://192.0.2.7": "192.0.2.7:80", "https://192.0.2.7": "192.0.2.7:443", "http://192.0.2.7:81": "192.0.2.7:81",
	} {
		if got, err := r.locate(t.Context(), nil, address); got.String() != want {
			t.Errorf("%s is at %s, %v", address, got, err)
		}
	}
	_, err := r.locate(t.Context(), nil, "http://127.0.0.1:8280")
	expect.Refused(t, err, errs.Failed, "to a pod, that address is the pod itself")
}

func TestOnlySignInOutsideThePrivateNetworkNeedsTheCallback(t *testing.T) {
	for _, c := range []struct {
		access store.Access
		want   bool
	}{
		{store.Access{}, false},
		{store.Access{Auth: store.AuthRequired, Private: true}, false},
		{store.Access{Auth: store.AuthOptional}, true},
		{store.Access{Callbacks: []string{"https://wiki.home.test/back"}, Private: true}, true},
	} {
		if got := needsCallback(c.access); got != c.want {
			t.Errorf("%+v needs it: %v", c.access, got)
		}
	}
}
