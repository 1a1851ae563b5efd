package storage_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"dodo/store/restic/storage"
	"dodo/store/restic/storage/storagetest"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

var dial = new(net.Dialer).DialContext

func open(t *testing.T, location string, c storage.Credentials, dial storage.Dial) *storage.Storage {
	t.Helper()
	at, err := storage.Parse(location)
	expect.Must(t, err)
	s, err := storage.Open(at, "envs/home", c, dial)
	expect.Must(t, err)
	t.Cleanup(s.Close)
	return s
}

// try makes one request.
func try(t *testing.T, location string, c storage.Credentials) error {
	_, err := open(t, location, c, dial).Size(t.Context(), "config")
	return err
}

func startSFTP(t *testing.T) (location string, c storage.Credentials) {
	expect.Program(t, storagetest.SFTPServer)
	server, err := storagetest.StartSFTP(t.TempDir())
	expect.Must(t, err)
	t.Cleanup(func() { _ = server.Close() })
	return fmt.Sprintf("sftp://ana@%s/backups", server.Addr()), server.Credentials
}

// checkContract is what restic's backend needs of every kind.
func checkContract(t *testing.T, s *storage.Storage) {
	ctx, pack := t.Context(), bytes.Repeat([]byte("0123456789"), 300_000)
	if _, err := s.Size(ctx, "config"); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("a missing file gives %v", err)
	}
	listed := func(folder string) string {
		files, err := s.List(ctx, folder)
		expect.Must(t, err)
		slices.SortFunc(files, func(a, b storage.File) int { return strings.Compare(a.Name, b.Name) })
		return fmt.Sprint(files)
	}
	expect.Equal(t, "a missing folder", listed("data"), "[]")
	for _, name := range []string{"data/aa/aa01", "data/bb/bb02", "data/aa/aa01", "config"} {
		expect.Must(t, s.Save(ctx, name, pack))
	}
	expect.Equal(t, "the packs", listed("data"), "[{aa01 3000000} {bb02 3000000}]")
	expect.Equal(t, "what is unfinished", listed(storage.Unfinished), "[]")
	for _, part := range []struct{ offset, length, want int64 }{
		{0, 0, 3000000}, {5, 10, 10}, {2999990, 0, 10}, {2999990, 50, 10}, {3000001, 5, 0},
	} {
		r, n, err := s.Open(ctx, "data/aa/aa01", part.offset, part.length)
		expect.Must(t, err)
		got, err := io.ReadAll(r)
		expect.Must(t, errors.Join(err, r.Close()))
		if from := min(part.offset, 3000000); n != part.want || !bytes.Equal(got, pack[from:from+n]) {
			t.Errorf("%v gives %d bytes, and says %d", part, len(got), n)
		}
	}
	for range 2 {
		expect.Must(t, s.Remove(ctx, "data/aa/aa01"))
	}
	if _, _, err := s.Open(ctx, "data/aa/aa01", 0, 0); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a removed file gives %v", err)
	}
	expect.Equal(t, "the packs", listed("data"), "[{bb02 3000000}]")
}

func TestFolder(t *testing.T) {
	checkContract(t, open(t, t.TempDir()+"/new", storage.Credentials{}, nil))
}

func TestS3(t *testing.T) {
	expect.Program(t, storagetest.Weed)
	address, stop, err := storagetest.StartS3(t.Context(), t.TempDir())
	expect.Must(t, err)
	defer stop()
	location, c := "s3:http://"+address+"/bucket/below", storagetest.S3Credentials
	checkContract(t, open(t, location, c, dial))
	c.SecretKey = "mistyped"
	expect.Refused(t, try(t, location, c), errs.Denied, "it refuses the credentials")
}

func TestSFTP(t *testing.T) {
	location, c := startSFTP(t)
	checkContract(t, open(t, location, storage.Credentials{PrivateKey: c.PrivateKey, HostKey: c.HostKey}, dial))
	expect.Must(t, try(t, location, storage.Credentials{Password: c.Password, HostKey: c.HostKey}))
	expect.Refused(t, try(t, location, storage.Credentials{Password: "other", HostKey: c.HostKey}),
		errs.Denied, "it refuses the credentials of ana")
	expect.Refused(t, try(t, location, storage.Credentials{Password: c.Password, HostKey: "SHA256:x"}),
		errs.Denied, "its host key is "+c.HostKey, "--host-key")
	at, _ := storage.Parse(location)
	shown, err := storage.HostKey(t.Context(), at, dial)
	expect.Must(t, err)
	expect.Equal(t, "the host key", shown, c.HostKey)
}

func TestAConnectionThatBreaksIsMadeAgain(t *testing.T) {
	location, c := startSFTP(t)
	var latest net.Conn
	s := open(t, location, c, func(ctx context.Context, network, address string) (_ net.Conn, err error) {
		latest, err = dial(ctx, network, address)
		return latest, err
	})
	expect.Must(t, s.Save(t.Context(), "config", []byte("x")))
	expect.Must(t, latest.Close())
	expect.Must(t, s.Save(t.Context(), "keys/a", []byte("y")))
}

func TestAPlaceThatIsDownOrSilentSaysSo(t *testing.T) {
	storage.SetStallTimeout(t, 200*time.Millisecond)
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	expect.Must(t, err)
	c, address := storage.Credentials{AccessKey: "id", SecretKey: "secret", Password: "x"}, silent.Addr().String()
	locations := []string{"s3:http://" + address + "/bucket", "sftp://ana@" + address + "/x"}
	for _, location := range locations {
		expect.Refused(t, try(t, location, c), errs.Unavailable, "it has not answered for 200ms")
	}
	expect.Must(t, silent.Close())
	for _, location := range locations {
		expect.Refused(t, try(t, location, c), errs.Unavailable, "it cannot be reached (connect: connection refused)")
	}
}

func TestParse(t *testing.T) {
	for typed, want := range map[string]storage.Location{
		"/var/backups/dodo/":           {Kind: "folder", Path: "/var/backups/dodo"},
		"s3:h.example/bucket":          {Kind: "s3", Host: "h.example", Bucket: "bucket"},
		"s3:http://h:9000/bucket/a/b/": {Kind: "s3", Host: "h:9000", Bucket: "bucket", Path: "a/b", Plain: true},
		"sftp:ana@nas:backups":         {Kind: "sftp", User: "ana", Host: "nas:22", Path: "backups"},
		"sftp:ana@[::1]:/srv/b":        {Kind: "sftp", User: "ana", Host: "[::1]:22", Path: "/srv/b"},
		"sftp://ana@nas:23//srv/b":     {Kind: "sftp", User: "ana", Host: "nas:23", Path: "/srv/b"},
	} {
		got, err := storage.Parse(typed)
		expect.Must(t, err)
		expect.Equal(t, typed, got, want)
	}
	for typed, reason := range map[string]string{
		"backups": "that is no location", "b2:bucket": "that is no location", "s3://bucket": "needs the service's host",
		"s3:https://id:hunter2@h/bucket": "holds no password", "sftp://ana:hunter2@nas/x": "holds no password",
		"sftp:ana:hunter2@nas:x": "needs a user", "sftp:nas:x": "needs a user", "sftp:a@nas:~/x": "in the user's home",
		"/a\nb": "one line",
	} {
		_, err := storage.Parse(typed)
		if expect.Refused(t, err, errs.Invalid, reason); strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%v repeats the password", err)
		}
	}
}

func TestOverlaps(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"/a", "/a/b"}: true, {"/a", "/ab"}: false, {"/", "/a"}: true,
		{"s3:h/bucket", "s3:h/bucket/x"}: true, {"s3:h/bucket", "s3:h/other"}: false, {"sftp:a@h:/a", "/a"}: false,
	} {
		a, _ := storage.Parse(pair[0])
		b, _ := storage.Parse(pair[1])
		expect.Equal(t, fmt.Sprint(pair), a.Overlaps(b) && b.Overlaps(a), want)
	}
}

func TestCredentialsAsPeopleSaveThem(t *testing.T) {
	for _, file := range []string{
		"AWS_ACCESS_KEY_ID=id\nAWS_SECRET_ACCESS_KEY=a/b+c=\n",
		"\ufeffexport AWS_ACCESS_KEY_ID=\"id\"\r\n# mine\r\nexport AWS_SECRET_ACCESS_KEY='a/b+c=' # new",
		"[default]\naws_access_key_id = id\naws_secret_access_key = a/b+c= # new\n",
		"Access key ID,Secret access key\r\nid,a/b+c=\r\n",
	} {
		var c storage.Credentials
		expect.Must(t, c.Read(storage.S3, []byte(file)))
		expect.Equal(t, file, c, storage.Credentials{AccessKey: "id", SecretKey: "a/b+c="})
	}
	for file, reason := range map[string]string{
		"": "a part is missing", "AWS_ACCESS_KEY_ID=id\nhunter2": "line 2 is none",
		"AWS_ACCESS_KEY_ID=a\nAWS_ACCESS_KEY_ID=hunter2": "line 2 gives a second value",
	} {
		err := new(storage.Credentials).Read(storage.S3, []byte(file))
		if expect.Refused(t, err, errs.Invalid, reason); strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%v repeats the file", err)
		}
	}
}

func FuzzCredentials(f *testing.F) {
	f.Add("SFTP_PASSWORD='a b'\n-----BEGIN RSA PRIVATE KEY-----\nAA\n-----END RSA PRIVATE KEY-----", "sftp:a@b:c")
	f.Fuzz(func(t *testing.T, file, location string) {
		at, _ := storage.Parse(location)
		var c storage.Credentials
		// The key is sent to a pod as one line.
		if c.Read(at.Kind, []byte(file)) == nil && strings.ContainsAny(c.BackupKey, "\r\n") {
			t.Errorf("the key is %q", c.BackupKey)
		}
	})
}
