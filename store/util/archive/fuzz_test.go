package archive

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"filippo.io/age"
)

// The parts are fuzzed and then encrypted, as random bytes would not decrypt.
func FuzzUnpack(f *testing.F) {
	key, err := age.GenerateX25519Identity()
	if err != nil {
		f.Fatal(err)
	}
	f.Add(`{"format": 1}`, "dodo.db", byte(tar.TypeReg), uint(0))
	f.Add(`{"format": 1}`, "../out", byte(tar.TypeReg), uint(0))
	f.Add(`{"format": 1}`, "link", byte(tar.TypeSymlink), uint(0))
	f.Add(`{"format": 1}`, "repos/", byte(tar.TypeDir), uint(1))
	f.Fuzz(func(t *testing.T, manifest, name string, kind byte, cut uint) {
		var file bytes.Buffer
		sealed, _ := age.Encrypt(&file, key.Recipient())
		zipped, _ := gzip.NewWriterLevel(sealed, gzip.NoCompression)
		w := tar.NewWriter(zipped)
		_ = w.WriteHeader(&tar.Header{Name: ManifestName, Size: int64(len(manifest))})
		_, _ = w.Write([]byte(manifest))
		err := w.WriteHeader(&tar.Header{Name: name, Typeflag: kind, Linkname: ".."})
		err = errors.Join(err, w.Close(), zipped.Close(), sealed.Close())
		if err != nil {
			t.Skip("no tar file holds that")
		}
		cut %= uint(file.Len())
		file.Truncate(file.Len() - int(cut))
		outer := t.TempDir()
		dir := filepath.Join(outer, "data")
		if err := os.Mkdir(dir, 0o700); err != nil {
			t.Fatal(err)
		}
		err = Unpack(&file, []age.Identity{key}, dir)
		if err == nil && cut > 0 {
			t.Error("a backup that is cut off was read")
		}
		if beside, _ := os.ReadDir(outer); len(beside) != 1 {
			t.Errorf("it wrote outside its folder: %v", beside)
		}
	})
}

func FuzzKeys(f *testing.F) {
	key, err := age.GenerateX25519Identity()
	if err != nil {
		f.Fatal(err)
	}
	f.Add("# created\r\n" + key.String() + "\r\n")
	f.Add(key.Recipient().String())
	f.Fuzz(func(t *testing.T, file string) {
		identities, err := Identities([]byte(file), func() ([]byte, error) { return nil, nil })
		if _, notPublic := Recipient(file); err == nil && (len(identities) == 0 || notPublic == nil) {
			t.Fatalf("got %d identities, %v", len(identities), notPublic)
		}
	})
}
