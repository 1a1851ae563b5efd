package setup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"dodo/apps/builtin/dns"
	"dodo/provision/clusters"
	"dodo/provision/domains"
	"dodo/provision/people"
	"dodo/sshapp"
	"dodo/store"
	"dodo/store/util/errs"
)

// identity is what the world knows a server by. Its keys are in the data folder.
type identity struct {
	hostKeyFingerprint string
	// registrarRecords are the domain's NS, glue and DS records.
	registrarRecords []string
	// way is how the domain was connected when dodo last ran, and provider the DNS host that it then wrote to.
	way      domains.Way
	provider string
}

// previewIdentity is as much as is known without the data folder.
func previewIdentity(p plan) identity {
	const unknown = "(shown without --dry-run)"
	var records []string
	for _, record := range p.nameServers.Delegation(p.domain) {
		records = append(records, dns.Spell(record))
	}
	return identity{hostKeyFingerprint: unknown, registrarRecords: append(records, p.domain+". DS "+unknown)}
}

// prepareData makes the data and backup folders, fills the store, and gives all of that to the service's user.
func prepareData(m machine, p plan, kubeconfig []byte, owner *account) (identity, error) {
	dir := m.dataFolder(p.settings)
	owned := []string{dir, m.path(backupPath)}
	for _, folder := range owned {
		if err := makePrivateFolder(folder); err != nil {
			return identity{}, err
		}
	}
	masterKey := p.settings.get("MASTER_KEY")
	if masterKey != "" {
		masterKey = m.path(masterKey)
		// A key that is there already keeps its owner.
		if _, err := os.Stat(masterKey); err != nil {
			owned = append(owned, masterKey)
		}
	}
	st, err := store.Open(dir, masterKey)
	if errors.Is(err, store.ErrInUse) {
		return identity{}, errs.Conflict.Errorf("a dodo is running on %s", dir).Hint("stop it, and run this again")
	}
	if err != nil {
		return identity{}, err
	}
	id, fillErr := fillStore(st, p, kubeconfig)
	closeErr := st.Close()
	// Even a store that is half filled must be the service's, which may be started on it again.
	chownErr := owner.chown(owned...)
	return id, errors.Join(fillErr, closeErr, chownErr)
}

// makePrivateFolder makes a folder that only its owner can enter, below folders that anybody can.
func makePrivateFolder(dir string) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	return os.MkdirAll(dir, 0o700)
}

// fillStore puts in all that the service could not read itself, and the keys that the report names.
func fillStore(st *store.Store, p plan, kubeconfig []byte) (identity, error) {
	if err := admitAdmin(st, p.adminKeys); err != nil {
		return identity{}, err
	}
	fingerprint, err := sshapp.HostFingerprint(st)
	if err != nil {
		return identity{}, err
	}
	records, err := domains.Prepare(st, p.domain, p.nameServers)
	if err != nil {
		return identity{}, err
	}
	if kubeconfig != nil {
		if err := clusters.RegisterDefault(st, kubeconfig); err != nil {
			return identity{}, err
		}
	}
	way, provider, err := domains.StoredWay(st, p.domain)
	return identity{fingerprint, records, way, provider}, err
}

// admitAdmin adds the keys. With none, the server must have an admin already.
func admitAdmin(st *store.Store, keys []byte) error {
	if keys != nil {
		if _, err := people.AdmitAdmin(st, keys); err != nil {
			return fmt.Errorf("--admin-key: %w", err)
		}
		return nil
	}
	found, err := people.HasAdmin(st)
	if err == nil && !found {
		return errs.Usage.Errorf("no admin can sign in to the dodo in %s", st.Dir()).
			Hint("name a file with your public key, with --admin-key")
	}
	return err
}
