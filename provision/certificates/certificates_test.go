package certificates

import (
	"bytes"
	"crypto/x509"
	"testing"
	"time"

	"dodo/apps/builtin/certs"
	"dodo/provision/domains"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/storetest"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

func (f fixture) serving() (leaf *x509.Certificate, trusted bool) {
	f.t.Helper()
	expect.Must(f.t, f.Store.View(func(tx *store.Tx) (err error) {
		var pair certs.Pair
		pair, trusted, _ = f.Serving(tx, domain)
		leaf, err = pair.Leaf()
		return err
	}))
	return leaf, trusted
}

func TestARenewalKeepsTheCAThatDevicesTrust(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	pem, err := f.CA(f.as("writer"), domains.Zone{Env: "home"})
	expect.Must(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(pem)
	before, _ := f.serving()

	_, err = f.Renew(f.as("writer"), "home", 0)
	expect.Refused(t, err, errs.Denied, "this needs admin access to home")
	_, err = f.Renew(f.as("owner"), "home", 0)
	expect.Must(t, err)
	f.wantJobs(task.Done)
	after, _ := f.serving()
	_, err = after.Verify(x509.VerifyOptions{Roots: roots, DNSName: "wiki." + domain})
	if err != nil || after.Equal(before) || bytes.Contains(pem, []byte("PRIVATE")) {
		t.Errorf("it is the old certificate, or its CA is wrong: %v", err)
	}

	storetest.Update(t, f.Store, func(tx *store.Tx) { RemoveDomains(tx, home, home.Domains()) })
	_, err = f.CA(f.as("writer"), domains.Zone{Env: "home"})
	expect.Refused(t, err, errs.Conflict, "home has no CA")
}

func TestMaintenanceRenewsWhatIsDueAndAllAfterAChangeOfCA(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	expect.Must(t, f.RenewDue())
	f.wantJobs()
	storetest.Update(t, f.Store, func(tx *store.Tx) {
		markUndelivered(tx, "home")
		store.Envs.Put(tx, "new", store.Env{ID: "id2", Name: "new", State: store.EnvCreating})
	})
	for range 2 {
		expect.Must(t, f.RenewDue())
		f.wantJobs(task.Done)
	}
	storetest.Update(t, f.Store, func(tx *store.Tx) { store.Settings.Put(tx, directorySetting, "an earlier CA") })
	for range 2 {
		expect.Must(t, f.RenewDue())
		f.wantJobs(task.Done, task.Done)
	}
}

func TestATrustedCertificateIsServedOnlyWhileThereIsAPublicCA(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	pair, err := certs.SelfSigned(domain)
	expect.Must(t, err)
	renewAt := time.Now().Add(time.Hour)
	storetest.Update(t, f.Store, func(tx *store.Tx) {
		_, err := certs.SaveTrusted(tx, certs.ForDomain(domain), pair)
		expect.Must(t, err)
		store.Orders.Put(tx, domain, store.Order{RenewAt: renewAt, Error: "it went wrong"})
	})
	if got := f.listed(); got.Trusted || got.Error != "" {
		t.Errorf("with none: %+v", got)
	}
	f.Directory = "a public CA"
	if got := f.listed(); !got.Trusted || !got.Renews.Equal(renewAt) || got.Error != "it went wrong" {
		t.Errorf("with one: %+v", got)
	}
}
