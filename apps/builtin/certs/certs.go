package certs

import (
	"encoding/json"
	"time"

	"dodo/store"
)

func sealedName(domain, what string) string { return store.Key("certs", domain, what) }

func load(tx *store.Tx, domain, what string) (p Pair, ok bool) {
	data, ok := tx.Unseal(sealedName(domain, what))
	if !ok {
		return p, false
	}
	err := json.Unmarshal(data, &p)
	return p, err == nil
}

func save(tx *store.Tx, domain, what string, p Pair) error {
	data, err := json.Marshal(p)
	if err != nil {
		return err
	}
	tx.Seal(sealedName(domain, what), data)
	return nil
}

// CA returns the certificate of a domain's CA, in PEM, if it has one.
func CA(tx *store.Tx, domain string) ([]byte, bool) {
	ca, ok := load(tx, domain, "ca")
	return ca.Chain, ok
}

// Current returns a domain's certificate from its own CA, if it has one.
func Current(tx *store.Tx, domain string) (Pair, bool) { return load(tx, domain, "leaf") }

// Ensure gives a domain its CA and a certificate that is not yet due for
// renewal, and returns when it will be.
func Ensure(tx *store.Tx, domain string, now time.Time) (renewAt time.Time, err error) {
	if current, ok := Current(tx, domain); ok {
		renewAt, err = current.RenewalTime()
		if err != nil {
			return renewAt, err
		}
		if now.Before(renewAt) {
			return renewAt, nil
		}
	}
	if err := Reissue(tx, domain, now); err != nil {
		return renewAt, err
	}
	leaf, _ := Current(tx, domain)
	return leaf.RenewalTime()
}

// ensureCA returns a domain's own CA, which it makes at first use.
func ensureCA(tx *store.Tx, domain string, now time.Time) (Pair, error) {
	if ca, ok := load(tx, domain, "ca"); ok {
		return ca, nil
	}
	ca, err := newCA(domain, now)
	if err != nil {
		return Pair{}, err
	}
	return ca, save(tx, domain, "ca", ca)
}

// Reissue gives a domain a new certificate from its own CA.
func Reissue(tx *store.Tx, domain string, now time.Time) error {
	ca, err := ensureCA(tx, domain, now)
	if err != nil {
		return err
	}
	leaf, err := issue(ca, ForDomain(domain).Names(), now)
	if err != nil {
		return err
	}
	return save(tx, domain, "leaf", leaf)
}

// CurrentFor returns the certificate that a domain's own CA has given one host name, if it has.
func CurrentFor(tx *store.Tx, domain, host string) (Pair, bool) {
	return load(tx, domain, store.Key("hosts", host))
}

// IssueFor has a domain's own CA give one of the domain's host names a new certificate.
func IssueFor(tx *store.Tx, domain, host string, now time.Time) error {
	ca, err := ensureCA(tx, domain, now)
	if err != nil {
		return err
	}
	leaf, err := issue(ca, []string{host}, now)
	if err != nil {
		return err
	}
	return save(tx, domain, store.Key("hosts", host), leaf)
}

// Trusted returns a subject's certificate from a public CA, if it has one.
func Trusted(tx *store.Tx, subject Subject) (Pair, bool) { return load(tx, subject.Key(), "trusted") }

// SaveTrusted keeps one, and returns when to renew it unless the CA advises otherwise.
func SaveTrusted(tx *store.Tx, subject Subject, p Pair) (time.Time, error) {
	if err := save(tx, subject.Key(), "trusted", p); err != nil {
		return time.Time{}, err
	}
	return p.RenewalTime()
}

// RenewalTime leaves a third of the certificate's life to get a new one.
func (p Pair) RenewalTime() (time.Time, error) {
	leaf, err := p.Leaf()
	if err != nil {
		return time.Time{}, err
	}
	return leaf.NotAfter.Add(-leaf.NotAfter.Sub(leaf.NotBefore) / 3), nil
}

// Remove destroys a subject's certificates, and a domain's CA.
func Remove(tx *store.Tx, subject Subject) { tx.Shred(sealedName(subject.Key(), "")) }
