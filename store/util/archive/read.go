package archive

import (
	"archive/tar"
	"bufio"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"filippo.io/age"

	"dodo/store"
)

// Check reads a whole backup, and writes nothing.
func Check(from io.Reader, identities []age.Identity) (Manifest, error) {
	return read(from, identities, func(*tar.Header, io.Reader) error { return nil })
}

// Unpack writes a backup's files into an empty folder.
func Unpack(from io.Reader, identities []age.Identity, dir string) error {
	_, err := read(from, identities, func(h *tar.Header, content io.Reader) error {
		if h.Typeflag == tar.TypeDir {
			return os.MkdirAll(filepath.Join(dir, h.Name), 0o700)
		}
		return create(filepath.Join(dir, h.Name), content)
	})
	return err
}

func damaged(err error) error {
	return fmt.Errorf("it is damaged or cut off (%w); use another copy", err)
}

func open(from io.Reader, identities []age.Identity) (io.Reader, error) {
	buffered := bufio.NewReader(from)
	switch start, _ := buffered.Peek(24); {
	case strings.HasPrefix(string(start), "\xff\xfe"), strings.HasPrefix(string(start), "age-encryption.org/v1\r"):
		return nil, errors.New("it was saved as text, as `>` does in Windows PowerShell 5 and a terminal does under `ssh -t`; take it again from cmd or PowerShell 7.4")
	case strings.HasPrefix(string(start), "\x1f\x8b"):
		return nil, errors.New("it looks like the backup of one app; bring that back with: ssh dodo app restore ENV NAME < FILE")
	case !strings.HasPrefix(string(start), "age-encryption.org/"):
		return nil, errors.New("it is no backup of dodo; give a file that `ssh dodo backup` or --backup-dir wrote")
	}
	plain, err := age.Decrypt(buffered, identities...)
	if errors.As(err, new(*age.NoIdentityMatchError)) {
		return nil, errors.New("it was not encrypted to that key; give --identity the private key of whoever took it, or of its --recipient")
	} else if err != nil && strings.Contains(err.Error(), "passphrase") {
		return nil, err
	} else if err == nil {
		plain, err = gzip.NewReader(plain)
	}
	if err != nil {
		return nil, damaged(err)
	}
	return plain, nil
}

func read(from io.Reader, identities []age.Identity, take func(*tar.Header, io.Reader) error) (m Manifest, err error) {
	plain, err := open(from, identities)
	if err != nil {
		return m, err
	}
	r := tar.NewReader(plain)
	h, err := r.Next()
	if err == nil && h.Name != manifestName {
		err = errors.New("it has no manifest")
	}
	if err == nil {
		err = json.NewDecoder(r).Decode(&m)
	}
	if err != nil {
		return m, damaged(err)
	}
	if err := store.CheckFormat("it", m.Format); err != nil {
		return m, err
	}
	for h, err = r.Next(); err == nil; h, err = r.Next() {
		if !filepath.IsLocal(h.Name) || h.Typeflag != tar.TypeReg && h.Typeflag != tar.TypeDir {
			return m, damaged(fmt.Errorf("it holds %q", h.Name))
		}
		if err := take(h, r); err != nil {
			return m, err
		}
	}
	// Only its last bytes prove that it is whole.
	if errors.Is(err, io.EOF) {
		_, err = io.Copy(io.Discard, plain)
	}
	if err != nil {
		return m, damaged(err)
	}
	return m, nil
}
