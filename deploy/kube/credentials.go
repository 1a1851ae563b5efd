package kube

import (
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"dodo/store/util/errs"
)

// credentials are an API server's address, and how dodo signs in there. Clients
// know neither, so both can change under work that is going on.
type credentials struct {
	// kubeconfig is as it was given, and dialed goes by the tunnel, if there is one.
	kubeconfig, dialed []byte
	tunnel             Tunnel
	// named is the server's address in the first, and server that in the second.
	named     *url.URL
	config    *rest.Config
	server    *url.URL
	transport http.RoundTripper
}

func newCredentials(kubeconfig []byte, tunnel Tunnel) (*credentials, error) {
	direct, err := readCredentials(kubeconfig)
	if err != nil || tunnel == nil {
		return direct, err
	}
	dialed, err := through(tunnel, kubeconfig)
	if err != nil {
		return nil, err
	}
	c, err := readCredentials(dialed)
	if err != nil {
		return nil, err
	}
	c.kubeconfig, c.named, c.tunnel = kubeconfig, direct.named, tunnel
	return c, nil
}

func readCredentials(kubeconfig []byte) (*credentials, error) {
	config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	if err != nil {
		return nil, err
	}
	config.UserAgent = FieldManager
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, err
	}
	return &credentials{
		kubeconfig: kubeconfig, dialed: kubeconfig, config: config, named: server, server: server, transport: transport,
	}, nil
}

// address turns a client's URL into the server's.
func (c *credentials) address(u *url.URL) *url.URL {
	actual := *u
	actual.Scheme, actual.Host = c.server.Scheme, c.server.Host
	actual.Path, actual.RawPath = path.Join("/", c.server.Path, u.Path), ""
	return &actual
}

func (c *credentials) RoundTrip(req *http.Request) (*http.Response, error) {
	actual := *req
	actual.URL, actual.Host = c.address(req.URL), ""
	return c.transport.RoundTrip(&actual)
}

// UseKubeconfig makes all later requests with other credentials, and through a tunnel unless that is nil.
func (c *Conn) UseKubeconfig(kubeconfig []byte, tunnel Tunnel) error {
	next, err := newCredentials(kubeconfig, tunnel)
	if err != nil {
		return err
	}
	c.credentials.Store(next)
	return nil
}

// Kubeconfig returns the one that is in use.
func (c *Conn) Kubeconfig() []byte { return c.credentials.Load().kubeconfig }

// Tunnel returns the one that is in use, or nil.
func (c *Conn) Tunnel() Tunnel { return c.credentials.Load().tunnel }

// DialedKubeconfig is Kubeconfig for another process on this machine, which knows nothing of tunnels.
func (c *Conn) DialedKubeconfig() []byte { return c.credentials.Load().dialed }

// APIHost is the host name or address of the cluster's API server.
func (c *Conn) APIHost() string { return c.credentials.Load().named.Hostname() }

// APIAddress is its whole address.
func (c *Conn) APIAddress() string { return c.credentials.Load().named.Redacted() }

// CheckCAHash returns the hash of the cluster's CA as kubeadm prints it, and an
// error if want is neither empty nor that. It also takes a hash of the
// certificate, or of its file as in a k3s token.
func (c *Conn) CheckCAHash(want string) (string, error) {
	hash, accepted := c.credentials.Load().caHashes()
	want = strings.ReplaceAll(strings.TrimPrefix(strings.ToLower(want), "sha256:"), ":", "")
	switch {
	case want == "":
		return hash, nil
	case hash == "":
		return "", errs.Invalid.Errorf("the kubeconfig names no CA, so --ca-hash cannot be checked").Hint(flattenHint)
	case !slices.Contains(accepted, "sha256:"+want):
		return hash, errs.Invalid.Errorf("the kubeconfig's CA has the hash %s, which is not the one given", hash).
			Hint("check that it is the right cluster's")
	}
	return hash, nil
}

// caHashes returns the hash of the CA's public key, and all the hashes that vouch for the CA. Without a CA, neither.
func (c *credentials) caHashes() (ofKey string, accepted []string) {
	file := c.config.CAData
	block, _ := pem.Decode(file)
	if block == nil || c.config.Insecure || c.server.Scheme != "https" {
		return "", nil
	}
	cert, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return "", nil
	}
	hash := func(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }
	ofKey = hash(cert.RawSubjectPublicKeyInfo)
	if bytes.Count(file, []byte("BEGIN CERTIFICATE")) > 1 {
		return ofKey, []string{hash(file)} // a second CA in the file would be trusted too
	}
	return ofKey, []string{ofKey, hash(cert.Raw), hash(file)}
}
