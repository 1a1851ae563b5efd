package certs

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"regexp"
	"sync"

	"dodo/store"
	"dodo/store/util/errs"

	"github.com/mholt/acmez/v3/acme"
)

// registering keeps orders that begin together from making an account each.
var registering sync.Mutex

func (a ACME) accountKey() (*ecdsa.PrivateKey, error) {
	raw, err := a.Store.SecretOnce(store.Key("acme", a.Directory, "key"), func() ([]byte, error) {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		if err != nil {
			return nil, err
		}
		return key.Bytes()
	})
	if err != nil {
		return nil, err
	}
	return ecdsa.ParseRawPrivateKey(elliptic.P256(), raw)
}

func (a ACME) account(ctx context.Context, client *acme.Client) (acme.Account, error) {
	key, err := a.accountKey()
	if err != nil {
		return acme.Account{}, err
	}
	account := acme.Account{PrivateKey: key, TermsOfServiceAgreed: true}
	if a.Email != "" {
		account.Contact = []string{"mailto:" + a.Email}
	}
	registering.Lock()
	defer registering.Unlock()
	// For a key that it knows, the CA returns the account that it has.
	return client.NewAccount(ctx, account)
}

var tokenForm = regexp.MustCompile(`^[\w-]{1,200}$`)

// KeyAuthorization is the answer to an HTTP-01 challenge. It is no secret, and counts only for this account's orders.
func (a ACME) KeyAuthorization(token string) (string, error) {
	if a.Directory == "" || !tokenForm.MatchString(token) {
		return "", errs.NotFound.Errorf("there is no such challenge")
	}
	key, err := a.accountKey()
	if err != nil {
		return "", err
	}
	thumbprint, err := (&acme.Account{PrivateKey: key}).Thumbprint()
	return token + "." + thumbprint, err
}

// Identities are the names by which CAA records allow the CA. It may have none.
func (a ACME) Identities(ctx context.Context) ([]string, error) {
	directory, err := a.client(new(limitWatch)).GetDirectory(ctx)
	if err != nil || directory.Meta == nil {
		return nil, err
	}
	return directory.Meta.CAAIdentities, nil
}
