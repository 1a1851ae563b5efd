package provider

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"

	miekg "github.com/miekg/dns"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// MaxCredentials is the largest file of credentials, with room for a session token of AWS.
const MaxCredentials = 16 << 10

// Credentials are what a provider needs of its user.
type Credentials struct {
	// ID is the public half of a key: an access key's ID, Porkbun's API key, or a TSIG key's name.
	ID     string `json:"id,omitempty"`
	Secret string `json:"secret"`
	// Session is a session token of AWS, and Algorithm that of a TSIG key.
	Session   string `json:"session,omitempty"`
	Algorithm string `json:"algorithm,omitempty"`
	// Endpoint is the name server for RFC 2136. For a web API, it stands in for the provider's own address.
	Endpoint string `json:"endpoint,omitempty"`
}

// Forms say what each provider's credentials look like.
var Forms = map[string]string{
	"cloudflare": "an API token with the permission Zone, DNS, Edit, alone or as CLOUDFLARE_API_TOKEN=TOKEN",
	"route53":    "the lines AWS_ACCESS_KEY_ID=ID and AWS_SECRET_ACCESS_KEY=SECRET",
	"porkbun":    "the lines PORKBUN_API_KEY=KEY and PORKBUN_SECRET_API_KEY=SECRET",
	"rfc2136":    "the line SERVER=HOST[:PORT], and KEY=[ALGORITHM:]NAME:SECRET or what tsig-keygen prints",
}

// fields map the names that providers and ACME clients use, without their prefix and their punctuation.
func (c *Credentials) fields() map[string]*string {
	return map[string]*string{
		"token": &c.Secret, "apitoken": &c.Secret, "dnsapitoken": &c.Secret,
		"accesskeyid": &c.ID, "secretaccesskey": &c.Secret, "sessiontoken": &c.Session,
		"apikey": &c.ID, "secretapikey": &c.Secret, "apisecretkey": &c.Secret, "secret": &c.Secret,
		"key": &c.ID, "name": &c.ID, "tsigkey": &c.ID, "tsigsecret": &c.Secret,
		"algorithm": &c.Algorithm, "tsigalgorithm": &c.Algorithm,
		"endpoint": &c.Endpoint, "server": &c.Endpoint, "nameserver": &c.Endpoint,
		"region": new(string), "defaultregion": new(string), "output": new(string),
	}
}

var (
	namePrefix = regexp.MustCompile(`^(export |dns_)?(cloudflare_|cf_|aws_|porkbun_|rfc2136_)?`)
	bindKey    = regexp.MustCompile(`key\s+"?([^"\s]+)"?\s*\{\s*algorithm\s+(\S+);\s*secret\s+"(\S+)";\s*\};`)
	awsCSV     = regexp.MustCompile(`(?i)^access key id,secret access key\s+(\S+),(\S+)`)
	endComment = regexp.MustCompile(`\s[#;].*`)
	plainValue = regexp.MustCompile(`^[!-~]*$`)
	algorithms = []string{miekg.HmacSHA1, miekg.HmacSHA224, miekg.HmacSHA256, miekg.HmacSHA384, miekg.HmacSHA512}
)

// ReadCredentials reads lines of NAME=VALUE, or a provider's own file. Its errors repeat nothing of the file.
func ReadCredentials(name string, data []byte) (Credentials, error) {
	c, err := readLines(data)
	if err == nil {
		err = c.complete(name)
	}
	if err != nil {
		return Credentials{}, errs.Invalid.Errorf("the credentials for %s: %w", name, err).
			Hint("send %s", Forms[name])
	}
	return c, nil
}

func readLines(data []byte) (c Credentials, err error) {
	file, err := text.Decode(data)
	if err != nil {
		return c, err
	}
	file = bindKey.ReplaceAllString(file, "key=$2:$1:$3")
	file = awsCSV.ReplaceAllString(file, "accesskeyid=$1\nsecretaccesskey=$2")
	if word := strings.TrimSpace(file); plainValue.MatchString(word) && !strings.Contains(word, "=") {
		return Credentials{Secret: word}, nil
	}
	fields := c.fields()
	for i, line := range strings.Split(file, "\n") {
		line = strings.TrimSpace(line)
		if line == "" || strings.ContainsAny(line[:1], "#;[") {
			continue
		}
		key, value, _ := strings.Cut(endComment.ReplaceAllString(line, ""), "=")
		key = namePrefix.ReplaceAllString(strings.ToLower(strings.TrimSpace(key)), "")
		field := fields[strings.NewReplacer("_", "", "-", "").Replace(key)]
		value = strings.Trim(strings.TrimSpace(value), `"'`)
		switch {
		case field == nil:
			return c, fmt.Errorf("line %d is none that dodo knows", i+1)
		case !plainValue.MatchString(value):
			return c, fmt.Errorf("line %d has a space or a special character in its value", i+1)
		case *field != "" && *field != value:
			return c, fmt.Errorf("line %d gives a second value for one thing, as a file with two profiles does", i+1)
		}
		*field = value
	}
	return c, nil
}

// complete checks that a provider has all it needs.
func (c *Credentials) complete(name string) error {
	if name == "rfc2136" {
		return c.completeTSIG()
	}
	endpoint, err := url.Parse(c.Endpoint)
	switch {
	case name == "cloudflare" && c.ID != "":
		return errors.New("they hold an API key, which opens the whole account")
	case c.Secret == "" || name != "cloudflare" && c.ID == "":
		return errors.New("a part is missing")
	case c.Endpoint == "":
		return nil
	case err != nil || endpoint.Host == "" || endpoint.User != nil || !strings.HasPrefix(endpoint.Scheme, "http"):
		return errors.New("ENDPOINT is no plain web address")
	}
	return nil
}

func (c *Credentials) completeTSIG() error {
	switch parts := strings.Split(c.ID, ":"); len(parts) {
	case 2:
		c.ID, c.Secret = parts[0], parts[1]
	case 3:
		c.Algorithm, c.ID, c.Secret = parts[0], parts[1], parts[2]
	}
	_, isName := miekg.IsDomainName(c.ID)
	if _, err := base64.StdEncoding.DecodeString(c.Secret); err != nil || c.Secret == "" || !isName {
		return errors.New("the key needs a name, and a secret in base64")
	}
	c.ID, c.Algorithm = miekg.CanonicalName(c.ID), miekg.CanonicalName(cmp.Or(c.Algorithm, miekg.HmacSHA256))
	if !slices.Contains(algorithms, c.Algorithm) {
		return errors.New("the key's algorithm is none of hmac-sha1, -sha224, -sha256, -sha384 and -sha512")
	}
	if c.Endpoint == "" {
		return errors.New("the server is missing")
	}
	if _, _, err := net.SplitHostPort(c.Endpoint); err != nil {
		c.Endpoint = net.JoinHostPort(strings.Trim(c.Endpoint, "[]"), "53")
	}
	return nil
}

// hide returns a provider's words on one short line, with none of the credentials.
func (c Credentials) hide(words string) string {
	for _, secret := range []string{c.Secret, c.Session, c.ID} {
		if secret != "" {
			words = strings.ReplaceAll(words, secret, "***")
		}
	}
	return text.Shorten(text.Line(words), 200)
}
