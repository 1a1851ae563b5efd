package archive

import (
	"errors"
	"strings"

	"filippo.io/age"
	"filippo.io/age/agessh"
	"golang.org/x/crypto/ssh"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// Recipient reads an age recipient or an SSH public key. No error quotes it, as it may be a private key.
func Recipient(typed string) (age.Recipient, error) {
	if r, err := agessh.ParseRecipient(strings.TrimSpace(typed)); err == nil {
		return r, nil
	}
	if list, err := age.ParseRecipients(strings.NewReader(strings.TrimSpace(typed))); err == nil {
		return list[0], nil
	}
	return nil, errs.Invalid.Errorf("a recipient is a public key: one that starts with age1, " +
		"as age-keygen prints it, or in quotes an Ed25519 or RSA key of SSH")
}

// Identities reads a file of age keys, or a private SSH key, whose passphrase it may ask for.
func Identities(file []byte, passphrase func() ([]byte, error)) ([]age.Identity, error) {
	spelled, err := text.Decode(file)
	if err != nil {
		return nil, err
	}
	if list, err := age.ParseIdentities(strings.NewReader(spelled)); err == nil {
		return list, nil
	}
	pem := []byte(strings.TrimSpace(spelled) + "\n")
	id, err := agessh.ParseIdentity(pem)
	if locked, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok && locked.PublicKey != nil {
		id, err = agessh.NewEncryptedSSHIdentity(locked.PublicKey, pem, passphrase)
	}
	if _, notPublic := Recipient(spelled); notPublic == nil {
		return nil, errs.Invalid.Errorf("that is a public key").
			Hint("give its private half, which is the file without .pub")
	}
	if err != nil {
		return nil, errs.Invalid.Errorf("that is no age key, and no Ed25519 or RSA key in OpenSSH's format (%w)", err)
	}
	return []age.Identity{id}, nil
}
