package certs

import (
	"bytes"
	"crypto/x509"
	"testing"
	"time"

	"dodo/store"
	"dodo/store/util/expect"
)

func verify(t *testing.T, ca []byte, p Pair, name string, at time.Time) error {
	t.Helper()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	leaf, err := p.Leaf()
	if err != nil {
		t.Fatal(err)
	}
	_, err = leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: name, CurrentTime: at})
	return err
}

func TestCAVouchesOnlyForItsDomain(t *testing.T) {
	now := time.Now()
	ca, err := newCA("home.test", now)
	if err != nil {
		t.Fatal(err)
	}
	vouches := map[string]bool{"home.test": true, "a.p.home.test": true, "bank.test": false, "myhome.test": false}
	for name, want := range vouches {
		leaf, err := issue(ca, []string{name}, now)
		if err != nil {
			t.Fatal(err)
		}
		if err := verify(t, ca.Chain, leaf, name, now); (err == nil) != want {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestEnsureRenewsOnlyWhenDue(t *testing.T) {
	s, err := store.Open(t.TempDir(), "")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = s.Close() }()
	var ca []byte
	at := func(days int) (p Pair) {
		now := time.Now().AddDate(0, 0, days)
		err := s.Update(func(tx *store.Tx) error {
			_, err := Ensure(tx, "home.test", now)
			p, _ = Current(tx, "home.test")
			if ca == nil {
				ca, _ = CA(tx, "home.test")
			}
			return err
		})
		if err != nil {
			t.Fatalf("day %d: %v", days, err)
		}
		if err := verify(t, ca, p, "app.p.home.test", now.AddDate(0, 0, 29)); err != nil {
			t.Fatalf("day %d: %v", days, err)
		}
		return p
	}
	first, early, due := at(0), at(50), at(70)
	if !bytes.Equal(first.Chain, early.Chain) || bytes.Equal(first.Chain, due.Chain) {
		t.Error("want the same certificate on day 50 and a new one on day 70")
	}
}

func openStore(t *testing.T) *store.Store {
	s, err := store.Open(t.TempDir(), "")
	expect.Must(t, err)
	t.Cleanup(func() { expect.Must(t, s.Close()) })
	return s
}

func TestATrustedCertificateIsKeptBesideTheOwnUntilRemoval(t *testing.T) {
	trusted, err := SelfSigned("home.test")
	expect.Must(t, err)
	expect.Must(t, openStore(t).Update(func(tx *store.Tx) error {
		for _, domain := range []string{"home.test", "home.test.example"} {
			expect.Must(t, Reissue(tx, domain, time.Now()))
		}
		renewAt, err := SaveTrusted(tx, home, trusted)
		expect.Must(t, err)
		if left := caLife - time.Until(renewAt); (left - caLife/3).Abs() > 2*clockSkew {
			t.Errorf("it is renewed with %s left of %s", left, caLife)
		}
		kept, _ := Trusted(tx, home)
		own, _ := Current(tx, "home.test")
		if !bytes.Equal(kept.Key, trusted.Key) || bytes.Equal(own.Key, trusted.Key) {
			t.Error("the two certificates are mixed up")
		}

		Remove(tx, home)
		_, hasTrusted := Trusted(tx, home)
		_, hasCA := CA(tx, "home.test")
		if _, hasOther := CA(tx, "home.test.example"); hasTrusted || hasCA || !hasOther {
			t.Errorf("left: the certificate %v, the CA %v, another domain's CA %v", hasTrusted, hasCA, hasOther)
		}
		return nil
	}))
}
