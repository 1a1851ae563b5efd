package kube

import (
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
)

// wantRefusal checks that err names a cause or, with no cause, that it is nil.
func wantRefusal(t *testing.T, input string, err error, cause string) {
	t.Helper()
	if cause == "" && err != nil || cause != "" && (err == nil || !strings.Contains(err.Error(), cause)) {
		t.Errorf("%s\ngot:  %v\nwant: %q", input, err, cause)
	}
}

func TestKubeconfigWithoutWholeCredentials(t *testing.T) {
	const advice = "kubectl config view --raw"
	for _, c := range []struct{ cluster, user, cause string }{
		{"", "token: abc", ""},
		{"certificate-authority-data: DATA+OMITTED", "token: abc", advice},
		{"certificate-authority-data: LS0tLS1CRUdJ...", "token: abc", "is not base64"},
		{"", "token: REDACTED", advice},
		{"", "username: ana, password: REDACTED", advice},
		{"", "client-certificate-data: DATA+OMITTED, client-key-data: DATA+OMITTED", advice},
		{"", "client-certificate-data: REDACTED, client-key-data: REDACTED", advice},
	} {
		// Only the current context counts.
		file := fmt.Sprintf(`current-context: c
contexts: [{name: c, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: "https://127.0.0.1:1", %s}}]
users: [{name: u, user: {%s}}, {name: other, user: {token: REDACTED}}]
`, c.cluster, c.user)
		_, err := ReadKubeconfig("kubeconfig", []byte(file))
		wantRefusal(t, file, err, c.cause)
	}
}

func TestCheckCAHash(t *testing.T) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	cert := server.Certificate()
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw})
	twice := slices.Concat(ca, ca)
	hash := func(data []byte) string { return fmt.Sprintf("%X", sha256.Sum256(data)) }
	for _, c := range []struct {
		file        []byte
		want, cause string
	}{
		{ca, "", ""},
		{ca, "sha256:" + hash(cert.RawSubjectPublicKeyInfo), ""},
		{ca, hash(cert.Raw), ""},
		{ca, hash(nil), "not the one given"},
		{twice, hash(twice), ""},
		{twice, hash(cert.Raw), "not the one given"},
		{nil, hash(cert.Raw), "names no CA"},
	} {
		_, err := connectTo(t, server.URL, c.file).CheckCAHash(c.want)
		wantRefusal(t, c.want, err, c.cause)
	}
}
