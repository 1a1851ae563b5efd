// Package storagetest starts real servers for backups on loopback: SeaweedFS as S3, and OpenSSH's sftp-server.
package storagetest

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"golang.org/x/crypto/ssh"

	"dodo/store/restic/storage"
	"dodo/store/util/expect"
)

// The programs' paths within expect.PeersDir.
const (
	Weed       = "conda/bin/weed"
	SFTPServer = "usr/lib/openssh/sftp-server"
)

// S3Credentials are the only ones that StartS3's server takes.
var S3Credentials = storage.Credentials{AccessKey: "AKIATESTACCESSKEY", SecretKey: "s3cr3t/of+the/test/bucket"}

const identities = `{"identities": [{"name": "dodo", "actions": ["Admin", "Read", "Write", "List"],
	"credentials": [{"accessKey": %q, "secretKey": %q}]}]}`

// StartS3 returns the address of a server that keeps its data in dir, once that has taken a file.
func StartS3(ctx context.Context, dir string) (address string, stop func(), err error) {
	config := fmt.Appendf(nil, identities, S3Credentials.AccessKey, S3Credentials.SecretKey)
	if err := os.WriteFile(filepath.Join(dir, "s3.json"), config, 0o600); err != nil {
		return "", nil, err
	}
	args := []string{
		"server", "-dir=.", "-ip=127.0.0.1", "-master.telemetry=false", "-master.raftHashicorp",
		"-master.volumeSizeLimitMB=1024", "-volume.max=100", "-volume.minFreeSpace=0", "-filer.localSocket=filer.sock",
		"-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-s3.localSocket=s3.sock",
	}
	ports, err := expect.FreePorts(8)
	if err != nil {
		return "", nil, err
	}
	for i, part := range []string{"s3", "master", "volume", "filer"} {
		args = append(args, fmt.Sprint("-", part, ".port=", ports[i]), fmt.Sprint("-", part, ".port.grpc=", ports[4+i]))
	}
	cmd := exec.Command(filepath.Join(expect.PeersDir(), Weed), args...)
	cmd.Dir = dir
	if err := cmd.Start(); err != nil {
		return "", nil, err
	}
	address, stop = fmt.Sprint("127.0.0.1:", ports[0]), func() { _, _ = cmd.Process.Kill(), cmd.Wait() }
	if err := awaitS3(ctx, address); err != nil {
		stop()
		return "", nil, err
	}
	return address, stop, nil
}

func awaitS3(ctx context.Context, address string) error {
	at := storage.Location{Kind: storage.S3, Host: address, Bucket: "probe", Plain: true}
	files, err := storage.Open(at, "", S3Credentials, new(net.Dialer).DialContext)
	if err != nil {
		return err
	}
	defer files.Close()
	for deadline := time.Now().Add(expect.Patience); ; <-time.After(100 * time.Millisecond) {
		if err := files.Save(ctx, "config", []byte("probe")); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

// SFTP is an SSH server with one user, whose only subsystem is OpenSSH's own.
type SFTP struct {
	net.Listener
	// Credentials have the user's key and password, and the server's fingerprint.
	Credentials storage.Credentials
}

// StartSFTP returns a server whose user is at home in dir. The caller must Close it.
func StartSFTP(dir string) (*SFTP, error) {
	_, hostKey, _ := ed25519.GenerateKey(nil) // these do not fail for Ed25519
	_, userKey, _ := ed25519.GenerateKey(nil)
	host, _ := ssh.NewSignerFromKey(hostKey)
	user, _ := ssh.NewSignerFromKey(userKey)
	private, _ := ssh.MarshalPrivateKey(userKey, "")
	s := &SFTP{Credentials: storage.Credentials{
		PrivateKey: string(pem.EncodeToMemory(private)), Password: "pass word#1",
		HostKey: ssh.FingerprintSHA256(host.PublicKey()),
	}}
	allowIf := func(isRight bool) (*ssh.Permissions, error) {
		if !isRight {
			return nil, errors.New("refused")
		}
		return nil, nil
	}
	config := &ssh.ServerConfig{
		PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
			return allowIf(bytes.Equal(key.Marshal(), user.PublicKey().Marshal()))
		},
		PasswordCallback: func(_ ssh.ConnMetadata, password []byte) (*ssh.Permissions, error) {
			return allowIf(string(password) == s.Credentials.Password)
		},
	}
	config.AddHostKey(host)
	var err error
	s.Listener, err = net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	go func() {
		for conn, err := s.Accept(); err == nil; conn, err = s.Accept() {
			go serveSSH(conn, config, dir)
		}
	}()
	return s, nil
}

func serveSSH(plain net.Conn, config *ssh.ServerConfig, dir string) {
	_, channels, requests, err := ssh.NewServerConn(plain, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for asked := range channels {
		channel, requests, err := asked.Accept()
		if err != nil {
			return
		}
		go func() {
			defer func() { _ = channel.Close() }()
			if request := <-requests; request != nil && request.Reply(request.Type == "subsystem", nil) == nil {
				cmd := exec.Command(filepath.Join(expect.PeersDir(), SFTPServer))
				cmd.Dir, cmd.Stdin, cmd.Stdout = dir, channel, channel
				_ = cmd.Run() // its client tells
			}
		}()
	}
}
