package storage

import (
	"cmp"
	"net"
	"net/url"
	"path"
	"regexp"
	"strings"
	"unicode"

	"dodo/store/util/errs"
)

// Kind is a sort of place.
type Kind string

// The kinds of place.
const (
	Folder Kind = "folder"
	S3     Kind = "s3"
	SFTP   Kind = "sftp"
)

const maxLocation = 500

// Location is a place, as restic spells it.
type Location struct {
	Kind Kind
	// Host may have a port. Plain means HTTP without TLS.
	Host, User, Bucket, Path string
	Plain                    bool
}

var (
	bucketName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{1,61}[A-Za-z0-9]$`)
	scpForm    = regexp.MustCompile(`^([^:/]+)@(\[[0-9a-fA-F:]+\]|[^:/@]+):(.*)$`)
)

// Parse reads a location. Its errors do not repeat it, as it may hold a password.
func Parse(typed string) (Location, error) {
	scheme, rest, _ := strings.Cut(typed, ":")
	switch {
	case len(typed) > maxLocation || strings.ContainsFunc(typed, unicode.IsControl):
		return Location{}, errs.Invalid.Errorf("a location is one line of at most %d characters", maxLocation)
	case strings.HasPrefix(typed, "/"):
		return Location{Kind: Folder, Path: path.Clean(typed)}, nil
	case scheme == string(S3):
		return parseS3(rest)
	case scheme == string(SFTP):
		return parseSFTP(rest)
	}
	return Location{}, errs.Invalid.Errorf("that is no location for backups").
		Hint("give s3:https://HOST/BUCKET, sftp:USER@HOST:PATH, or a folder's whole path on the server")
}

var errPasswordInLocation = errs.Invalid.Errorf("a location holds no password").
	Hint("send the credentials on standard input")

func parseS3(rest string) (Location, error) {
	if !strings.Contains(rest, "://") {
		rest = "https://" + rest
	}
	malformed := errs.Invalid.Errorf("an S3 location needs the service's host and a bucket").
		Hint("write it like s3:https://s3.eu-central-1.amazonaws.com/BUCKET, with /FOLDER after it if you like")
	u, err := url.Parse(rest)
	if err != nil {
		return Location{}, malformed
	}
	if u.User != nil {
		return Location{}, errPasswordInLocation
	}
	bucket, prefix, _ := strings.Cut(strings.TrimPrefix(path.Clean(u.Path), "/"), "/")
	isWeb := u.Scheme == "https" || u.Scheme == "http"
	if !isWeb || u.Hostname() == "" || !bucketName.MatchString(bucket) || u.RawQuery+u.Fragment != "" {
		return Location{}, malformed
	}
	return Location{Kind: S3, Host: u.Host, Bucket: bucket, Path: prefix, Plain: u.Scheme == "http"}, nil
}

func parseSFTP(rest string) (Location, error) {
	at := Location{Kind: SFTP}
	if m := scpForm.FindStringSubmatch(rest); m != nil {
		at.User, at.Host, at.Path = m[1], net.JoinHostPort(strings.Trim(m[2], "[]"), "22"), m[3]
	} else if u, err := url.Parse("sftp:" + rest); err == nil && u.User != nil && u.Hostname() != "" {
		if _, hasPassword := u.User.Password(); hasPassword {
			return at, errPasswordInLocation
		}
		at.User, at.Host = u.User.Username(), net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "22"))
		at.Path = strings.TrimPrefix(u.Path, "/")
	}
	if at.User == "" || at.Path == "" || strings.HasPrefix(at.Path, "~") {
		return at, errs.Invalid.Errorf("an SFTP location needs a user, a host and a path").Hint(
			"write it like sftp:USER@HOST:PATH, or sftp://USER@HOST:PORT//PATH; " +
				"a path with no slash at its start is in the user's home")
	}
	at.Path = path.Clean(at.Path)
	return at, nil
}

// Overlaps reports whether two locations are one, or one is inside the other.
func (l Location) Overlaps(other Location) bool {
	a, b := path.Join("/", l.Path, "x"), path.Join("/", other.Path, "x")
	a, b = strings.TrimSuffix(a, "x"), strings.TrimSuffix(b, "x")
	l.Path, other.Path = "", ""
	return l == other && (strings.HasPrefix(a, b) || strings.HasPrefix(b, a))
}
