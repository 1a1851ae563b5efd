// Package certs gives each environment its certificates, from a CA of its own
// and from a public one by ACME.
package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"time"

	"dodo/store/util/text"
)

const (
	// caLife is long, because people install the CA on their devices by hand.
	caLife    = 20 * 365 * 24 * time.Hour
	leafLife  = 90 * 24 * time.Hour
	clockSkew = time.Hour
)

// Pair is a certificate chain and its private key, in PEM.
type Pair struct {
	Chain []byte `json:"chain"`
	Key   []byte `json:"key"`
}

// TLS returns the pair as a server presents it.
func (p Pair) TLS() (*tls.Certificate, error) {
	parsed, err := tls.X509KeyPair(p.Chain, p.Key)
	return &parsed, err
}

// SelfSigned makes a certificate for a peer that is given this very one to trust.
func SelfSigned(name string) (Pair, error) {
	return create(&x509.Certificate{
		Subject: pkix.Name{Organization: []string{"dodo"}}, DNSNames: []string{name},
		NotBefore: time.Now().Add(-clockSkew), NotAfter: time.Now().Add(caLife),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, nil)
}

// Leaf returns the first certificate of the chain.
func (p Pair) Leaf() (*x509.Certificate, error) {
	parsed, err := p.TLS()
	return parsed.Leaf, err
}

// newCA makes a CA that can vouch for nothing outside domain, so that trusting
// it on a device puts no other site at risk.
func newCA(domain string, now time.Time) (Pair, error) {
	return create(&x509.Certificate{
		Subject:   pkix.Name{Organization: []string{"dodo"}, CommonName: text.Shorten(domain, 58) + " CA"},
		NotBefore: now.Add(-clockSkew), NotAfter: now.Add(caLife),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
		KeyUsage:                    x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
		ExtKeyUsage:                 []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		PermittedDNSDomainsCritical: true,
		PermittedDNSDomains:         []string{domain},
		ExcludedIPRanges: []*net.IPNet{
			{IP: net.IPv4zero.To4(), Mask: net.CIDRMask(0, 32)},
			{IP: net.IPv6zero, Mask: net.CIDRMask(0, 128)},
		},
	}, nil)
}

func issue(ca Pair, names []string, now time.Time) (Pair, error) {
	signer, err := ca.TLS()
	if err != nil {
		return Pair{}, fmt.Errorf("read the CA: %w", err)
	}
	return create(&x509.Certificate{
		Subject:   pkix.Name{Organization: []string{"dodo"}},
		DNSNames:  names,
		NotBefore: now.Add(-clockSkew), NotAfter: now.Add(leafLife),
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, signer)
}

// create makes a key and its certificate, self-signed if there is no signer.
func create(template *x509.Certificate, signer *tls.Certificate) (Pair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Pair{}, err
	}
	if signer == nil {
		signer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	if err != nil {
		return Pair{}, fmt.Errorf("issue a certificate: %w", err)
	}
	return newPair(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), key)
}

func newPair(chain []byte, key *ecdsa.PrivateKey) (Pair, error) {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return Pair{Chain: chain, Key: pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})}, err
}
