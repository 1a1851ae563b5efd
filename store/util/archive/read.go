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
	"dodo/store/util/errs"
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
	return errs.Damaged.Errorf("it is damaged or cut off (%w)", err).Hint("use another copy")
}

// checkStart tells from a file's first bytes what was given in place of a backup.
func checkStart(start string) error {
	switch {
	case strings.HasPrefix(start, "\xff\xfe"), strings.HasPrefix(start, "age-encryption.org/v1\r"):
		return errs.Damaged.
			Errorf("it was saved as text, as `>` does in Windows PowerShell 5 and a terminal does under `ssh -t`").
			Hint("take it again from cmd or PowerShell 7.4")
	case strings.HasPrefix(start, "\x1f\x8b"):
		return errs.Invalid.Errorf("it looks like the backup of one app").
			Hint("bring that back with: ssh dodo app restore ENV NAME < FILE")
	case !strings.HasPrefix(start, "age-encryption.org/"):
		return errs.Invalid.Errorf("it is no backup of dodo").
			Hint("give a file that `ssh dodo backup` or --backup-dir wrote")
	}
	return nil
}

func open(from io.Reader, identities []age.Identity) (io.Reader, error) {
	buffered := bufio.NewReader(from)
	start, _ := buffered.Peek(24) // a shorter file is no backup
	if err := checkStart(string(start)); err != nil {
		return nil, err
	}
	zipped, err := age.Decrypt(buffered, identities...)
	switch {
	case errors.As(err, new(*age.NoIdentityMatchError)):
		return nil, errs.Invalid.Errorf("it was not encrypted to that key").
			Hint("give --identity the private key of whoever took it, or of its --recipient")
	case err != nil && strings.Contains(err.Error(), "passphrase"): // age has no type for this
		return nil, errs.Invalid.Default(err)
	case err != nil:
		return nil, damaged(err)
	}
	plain, err := gzip.NewReader(zipped)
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
	m, err = readManifest(r)
	if err != nil {
		return m, damaged(err)
	}
	if err := store.CheckFormat("it", m.Format); err != nil {
		return m, err
	}
	if err := readFiles(r, take); err != nil {
		return m, err
	}
	// Only its last bytes prove that it is whole.
	if _, err := io.Copy(io.Discard, plain); err != nil {
		return m, damaged(err)
	}
	return m, nil
}

func readManifest(r *tar.Reader) (m Manifest, err error) {
	h, err := r.Next()
	if err != nil {
		return m, err
	}
	if h.Name != ManifestName {
		return m, errors.New("it has no manifest")
	}
	err = json.NewDecoder(r).Decode(&m)
	return m, err
}

func readFiles(r *tar.Reader, take func(*tar.Header, io.Reader) error) error {
	for {
		h, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return damaged(err)
		}
		if !filepath.IsLocal(h.Name) || h.Typeflag != tar.TypeReg && h.Typeflag != tar.TypeDir {
			return damaged(fmt.Errorf("it holds %q", h.Name))
		}
		if err := take(h, r); err != nil {
			return err
		}
	}
}
