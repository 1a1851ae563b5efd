package storage

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/crypto/ssh"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// MaxCredentials is the largest file of credentials, with room for any SSH key.
const MaxCredentials = 32 << 10

const credentialsHint = "give it others by adding the target again"

// Credentials open a location.
type Credentials struct {
	AccessKey string `json:"accessKey,omitempty"`
	SecretKey string `json:"secretKey,omitempty"`
	Region    string `json:"region,omitempty"`
	// PrivateKey, in PEM, and Password are an SFTP user's. HostKey is the fingerprint of its server's key.
	PrivateKey string `json:"privateKey,omitempty"`
	Password   string `json:"password,omitempty"`
	HostKey    string `json:"hostKey,omitempty"`
	// BackupKey, if there is one, opens the backups there in place of dodo's own key.
	BackupKey string `json:"backupKey,omitempty"`
}

// Forms say what each kind's credentials look like.
var Forms = map[Kind]string{
	S3:     "the lines AWS_ACCESS_KEY_ID=ID and AWS_SECRET_ACCESS_KEY=SECRET",
	SFTP:   "a private SSH key with no passphrase, or the line SFTP_PASSWORD=PASSWORD",
	Folder: "the line RESTIC_PASSWORD=KEY",
}

// Variables are the fields by the names that they have in a file, and in restic's environment.
func (c *Credentials) Variables() map[string]*string {
	return map[string]*string{
		"AWS_ACCESS_KEY_ID": &c.AccessKey, "AWS_SECRET_ACCESS_KEY": &c.SecretKey,
		"AWS_DEFAULT_REGION": &c.Region, "AWS_REGION": &c.Region, "REGION": &c.Region,
		"SFTP_PASSWORD": &c.Password, "RESTIC_PASSWORD": &c.BackupKey,
	}
}

var (
	privateKey = regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?-----END [A-Z ]*PRIVATE KEY-----`)
	assignment = regexp.MustCompile(`^(?:export\s+)?(\w+)\s*=\s*(?:"(.*)"|'(.*)'|(.*?))(?:\s+#.*)?$`)
	awsCSV     = regexp.MustCompile(`(?i)^access key id,secret access key\s+(\S+),(\S+)`)
	lineEnds   = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

// Read adds what a file has: lines of NAME=VALUE, as in an AWS profile too, and a private key. Its errors repeat
// nothing of the file.
func (c *Credentials) Read(kind Kind, data []byte) error {
	err := c.read(data)
	if err == nil {
		err = c.check(kind)
	}
	if err != nil {
		return errs.Invalid.Errorf("the credentials: %w", err).Hint("send %s", Forms[kind])
	}
	return nil
}

func (c *Credentials) read(data []byte) error {
	file, err := text.Decode(data)
	if err != nil {
		return err
	}
	file = awsCSV.ReplaceAllString(lineEnds.Replace(file), "AWS_ACCESS_KEY_ID=$1\nAWS_SECRET_ACCESS_KEY=$2")
	file = privateKey.ReplaceAllStringFunc(file, func(key string) string {
		c.PrivateKey = key + "\n"
		return strings.Repeat("\n", strings.Count(key, "\n"))
	})
	fields, seen := c.Variables(), map[*string]bool{}
	for i, line := range strings.Split(file, "\n") {
		line = strings.TrimSpace(line)
		if line == "" || strings.ContainsAny(line[:1], "#;[") {
			continue
		}
		m := assignment.FindStringSubmatch(line)
		if m == nil || fields[strings.ToUpper(m[1])] == nil {
			return fmt.Errorf("line %d is none that dodo knows", i+1)
		}
		field, value := fields[strings.ToUpper(m[1])], m[2]+m[3]+m[4]
		if seen[field] && *field != value {
			return fmt.Errorf("line %d gives a second value for one thing, as a file with two profiles does", i+1)
		}
		*field, seen[field] = value, true
	}
	return nil
}

func (c *Credentials) check(kind Kind) error {
	switch {
	case kind == S3 && (c.AccessKey == "" || c.SecretKey == ""):
		return errors.New("a part is missing")
	case kind == SFTP && c.PrivateKey+c.Password == "":
		return errors.New("they hold neither a private key nor a password")
	case c.PrivateKey == "":
		return nil
	}
	_, err := ssh.ParsePrivateKey([]byte(c.PrivateKey))
	if errors.As(err, new(*ssh.PassphraseMissingError)) {
		return errors.New("the private key has a passphrase, which dodo could not type at night")
	}
	if err != nil {
		return errors.New("the private key cannot be read")
	}
	return nil
}

// hide takes the S3 keys out of a server's words.
func (c Credentials) hide(words string) string {
	return strings.NewReplacer(c.SecretKey, "***", c.AccessKey, "***").Replace(words)
}
