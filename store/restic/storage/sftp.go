package storage

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"net"
	"path"
	"strings"
	"sync"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
	"golang.org/x/sync/errgroup"

	"dodo/store/util/errs"
)

// maxListing is room for maxFiles in OpenSSH's words. The library reads a folder whole, however long that goes on.
const maxListing = 512 << 20

// server is a folder on an SFTP server. It connects again whenever its connection has ended.
type server struct {
	at     Location
	dial   Dial
	config ssh.ClientConfig

	mu     sync.Mutex
	conn   *ssh.Client
	client *sftp.Client
}

func newServer(at Location, c Credentials, dial Dial) (*server, error) {
	s := &server{at: at, dial: dial, config: ssh.ClientConfig{User: at.User}}
	if c.PrivateKey != "" {
		signer, err := ssh.ParsePrivateKey([]byte(c.PrivateKey))
		if err != nil {
			return nil, err
		}
		s.config.Auth = append(s.config.Auth, ssh.PublicKeys(signer))
	}
	if c.Password != "" {
		s.config.Auth = append(s.config.Auth, ssh.Password(c.Password))
	}
	s.config.HostKeyCallback = func(_ string, _ net.Addr, key ssh.PublicKey) error {
		if shown := ssh.FingerprintSHA256(key); shown != c.HostKey {
			return errs.Denied.Errorf("its host key is %s, and dodo expects %s", shown, c.HostKey).
				Hint("if that is the server's key now, add the target again with --host-key %s", shown)
		}
		return nil
	}
	return s, nil
}

// HostKey returns the fingerprint of an SFTP server's key. It sends no credentials.
func HostKey(ctx context.Context, at Location, dial Dial) (fingerprint string, err error) {
	s := &server{at: at, dial: watchingForStalls(dial)}
	s.config.HostKeyCallback = func(_ string, _ net.Addr, key ssh.PublicKey) error {
		fingerprint = ssh.FingerprintSHA256(key)
		return io.EOF
	}
	if _, err := s.signIn(ctx); fingerprint == "" {
		return "", err
	}
	return fingerprint, nil
}

func (s *server) signIn(ctx context.Context) (*ssh.Client, error) {
	plain, err := s.dial(ctx, "tcp", s.at.Host)
	if err != nil {
		return nil, unreachable(err)
	}
	defer context.AfterFunc(ctx, func() { _ = plain.Close() })()
	conn, channels, requests, err := ssh.NewClientConn(plain, s.at.Host, &s.config)
	// The library says this in words only.
	if err != nil && strings.Contains(err.Error(), "unable to authenticate") {
		return nil, errs.Denied.Errorf("it refuses the credentials of %s", s.at.User).Hint(credentialsHint)
	}
	if err != nil {
		return nil, unreachable(err)
	}
	return ssh.NewClient(conn, channels, requests), nil
}

func (s *server) connect(ctx context.Context) (*ssh.Client, *sftp.Client, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conn != nil {
		return s.conn, s.client, nil
	}
	conn, err := s.signIn(ctx)
	if err != nil {
		return nil, nil, err
	}
	client, err := sftp.NewClient(conn, sftp.UseConcurrentWrites(true))
	if err != nil {
		_ = conn.Close()
		return nil, nil, unreachable(err)
	}
	s.conn, s.client = conn, client
	go func() {
		_ = client.Wait()
		s.disconnect(conn)
	}()
	return conn, client, nil
}

func (s *server) disconnect(conn *ssh.Client) {
	_ = conn.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conn == conn {
		s.conn, s.client = nil, nil
	}
}

func (s *server) close() {
	s.mu.Lock()
	conn := s.conn
	s.mu.Unlock()
	if conn != nil {
		s.disconnect(conn)
	}
}

// do ends the connection with ctx, as the library's calls take none.
func (s *server) do(ctx context.Context, work func(*ssh.Client, *sftp.Client) error) error {
	conn, client, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { s.disconnect(conn) })()
	err = work(conn, client)
	switch status, isAnswer := errors.AsType[*sftp.StatusError](err); {
	case err == nil || errors.Is(err, fs.ErrNotExist) || errs.CodeOf(err) != errs.Failed:
		return err
	case errors.Is(err, fs.ErrPermission):
		return errs.Denied.Errorf("%s may not use %s there", s.at.User, s.at.Path).Hint("give that user the folder")
	case isAnswer:
		return errs.Failed.Errorf("it answers with an error (%s)", quote(status.Error())).
			Hint("look at its free room and at the quota of %s", s.at.User)
	}
	s.disconnect(conn)
	return unreachable(err)
}

func (s *server) path(name string) string { return path.Join(s.at.Path, name) }

func (s *server) save(ctx context.Context, name string, data []byte) error {
	return s.do(ctx, func(_ *ssh.Client, client *sftp.Client) error {
		unfinished := s.path(path.Join(unfinishedFor(name), rand.Text()))
		err := inFolder(client, unfinished, func() error { return upload(client, unfinished, data) })
		if err == nil {
			err = inFolder(client, s.path(name), func() error { return rename(client, unfinished, s.path(name)) })
		}
		if err == nil {
			return nil
		}
		// SFTP has no code for a full disk.
		room, unknown := client.StatVFS(path.Dir(unfinished))
		_ = client.Remove(unfinished) // or a prune will
		if unknown == nil && room.Frsize*room.Bavail < uint64(len(data)) {
			return errFull
		}
		return err
	})
}

// inFolder makes a file's folder if work needs that.
func inFolder(client *sftp.Client, file string, work func() error) error {
	if err := work(); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := client.MkdirAll(path.Dir(file)); err != nil {
		return err
	}
	return work()
}

func upload(client *sftp.Client, name string, data []byte) error {
	file, err := client.Create(name)
	if err != nil {
		return err
	}
	_, err = file.ReadFrom(bytes.NewReader(data))
	if _, canSync := client.HasExtension("fsync@openssh.com"); err == nil && canSync {
		err = file.Sync()
	}
	if err != nil {
		_ = file.Close()
		return err
	}
	return file.Close()
}

// rename replaces a file where the server can, as an earlier try may have got further than it seemed.
func rename(client *sftp.Client, from, to string) error {
	if _, canReplace := client.HasExtension("posix-rename@openssh.com"); canReplace {
		return client.PosixRename(from, to)
	}
	return client.Rename(from, to)
}

func (s *server) open(ctx context.Context, name string, offset, length int64) (r io.ReadCloser, n int64, err error) {
	err = s.do(ctx, func(_ *ssh.Client, client *sftp.Client) error {
		info, err := client.Stat(s.path(name))
		if err != nil {
			return err
		}
		file, err := client.Open(s.path(name))
		if err != nil {
			return err
		}
		n = within(info.Size(), offset, length)
		r = section{io.NewSectionReader(file, offset, n), file}
		return nil
	})
	return r, n, err
}

func (s *server) size(ctx context.Context, name string) (size int64, err error) {
	err = s.do(ctx, func(_ *ssh.Client, client *sftp.Client) error {
		info, err := client.Stat(s.path(name))
		if err == nil {
			size = info.Size()
		}
		return err
	})
	return size, err
}

func (s *server) list(ctx context.Context, folder string) (files []File, err error) {
	err = s.do(ctx, func(conn *ssh.Client, _ *sftp.Client) error {
		session, err := conn.NewSession()
		if err != nil {
			return err
		}
		defer func() { _ = session.Close() }()
		// These two fail only in a session that has begun.
		from, _ := session.StdoutPipe()
		to, _ := session.StdinPipe()
		if err := session.RequestSubsystem("sftp"); err != nil {
			return err
		}
		client, err := sftp.NewClientPipe(io.LimitReader(from, maxListing), to)
		if err != nil {
			return err
		}
		files, err = listTwoLevels(client, s.path(folder))
		return err
	})
	return files, err
}

// listTwoLevels reads the folders side by side, as restic has 256 for its packs.
func listTwoLevels(client *sftp.Client, folder string) (files []File, err error) {
	var mu sync.Mutex
	read := func(folder string) (below []string, err error) {
		entries, err := client.ReadDir(folder)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		}
		mu.Lock()
		defer mu.Unlock()
		for _, entry := range entries {
			if entry.IsDir() {
				below = append(below, path.Join(folder, entry.Name()))
			} else {
				files = append(files, File{entry.Name(), entry.Size()})
			}
		}
		return below, err
	}
	below, err := read(folder)
	if err != nil {
		return nil, err
	}
	var readers errgroup.Group
	readers.SetLimit(16)
	for _, folder := range below {
		readers.Go(func() error {
			_, err := read(folder)
			return err
		})
	}
	err = readers.Wait()
	return files, err
}

func (s *server) remove(ctx context.Context, name string) error {
	return s.do(ctx, func(_ *ssh.Client, client *sftp.Client) error { return client.Remove(s.path(name)) })
}
