package unsplit

import (
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// access is an API server's address with dodo's credentials for it. Clients
// know neither, so both can change under work that is going on.
type access struct {
	kubeconfig []byte
	config     *rest.Config
	server     *url.URL
	transport  http.RoundTripper
}

func newAccess(kubeconfig []byte) (a *access, err error) {
	a = &access{kubeconfig: kubeconfig}
	if a.config, err = clientcmd.RESTConfigFromKubeConfig(kubeconfig); err != nil {
		return nil, err
	}
	a.config.UserAgent = fieldManager
	if a.server, _, err = rest.DefaultServerUrlFor(a.config); err != nil {
		return nil, err
	}
	a.transport, err = rest.TransportFor(a.config)
	return a, err
}

// address turns a client's URL into the server's.
func (a *access) address(u *url.URL) *url.URL {
	actual := *u
	actual.Scheme, actual.Host, actual.Path, actual.RawPath = a.server.Scheme, a.server.Host, path.Join("/", a.server.Path, u.Path), ""
	return &actual
}

func (a *access) RoundTrip(req *http.Request) (*http.Response, error) {
	actual := *req
	actual.URL, actual.Host = a.address(req.URL), ""
	return a.transport.RoundTrip(&actual)
}

// UseKubeconfig makes all later requests with other credentials.
func (c *Cluster) UseKubeconfig(kubeconfig []byte) error {
	a, err := newAccess(kubeconfig)
	if err == nil {
		c.access.Store(a)
	}
	return err
}

// APIHost is the host name or address of the cluster's API server.
func (c *Cluster) APIHost() string { return c.access.Load().server.Hostname() }

// APIAddress is its whole address.
func (c *Cluster) APIAddress() string { return c.access.Load().server.Redacted() }

// CheckCAHash returns the hash of the cluster's CA as kubeadm prints it, and an
// error if want is neither empty nor that. It also takes a hash of the
// certificate, or of its file as in a k3s token.
func (c *Cluster) CheckCAHash(want string) (string, error) {
	a, spell := c.access.Load(), func(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }
	block, _ := pem.Decode(a.config.CAData)
	var hashes []string
	if block != nil && !a.config.Insecure && a.server.Scheme == "https" {
		if cert, err := x509.ParseCertificate(block.Bytes); err == nil {
			hashes = []string{spell(cert.RawSubjectPublicKeyInfo), spell(cert.Raw), spell(a.config.CAData)}
		}
	}
	want = strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(strings.ToLower(want), "sha256:"), ":", ""))
	switch {
	case want == "":
		return append(hashes, "")[0], nil
	case hashes == nil:
		return "", errors.New("the kubeconfig names no CA, so --ca-hash cannot be checked; " + flattenHint)
	// A second CA in the file would be trusted too.
	case !slices.Contains(hashes, "sha256:"+want) || bytes.Count(a.config.CAData, []byte("BEGIN CERTIFICATE")) > 1 && hashes[2] != "sha256:"+want:
		return hashes[0], fmt.Errorf("the kubeconfig's CA has the hash %s, which is not the one given; check that it is the right cluster's", hashes[0])
	}
	return hashes[0], nil
}
