package fetch

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"go.yaml.in/yaml/v3"

	"dodo/store"
	"dodo/store/util/text"
)

const (
	// The largest public indexes have tens of MiB. Only one chart's part is kept.
	maxIndex     = 256 << 20
	maxIndexPart = 8 << 20
)

type indexEntry struct {
	Version string   `yaml:"version"`
	Digest  string   `yaml:"digest"`
	URLs    []string `yaml:"urls"`
}

func fromRepository(ctx context.Context, client *http.Client, req Request) ([]byte, error) {
	repo, err := url.Parse(req.Repo)
	if err != nil {
		return nil, err
	}
	index := repo.JoinPath("index.yaml")
	get := func(u *url.URL, read func(io.Reader) error) error {
		r, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
		if err != nil {
			return err
		}
		// The index may point anywhere, and the credentials are for this server only.
		if req.Username != "" && u.Host == repo.Host && u.Scheme == repo.Scheme {
			r.SetBasicAuth(req.Username, req.Password)
		}
		return download(client, r, read)
	}
	var entries []indexEntry
	if err := get(index, func(r io.Reader) (err error) { entries, err = readIndex(r, req.Source); return err }); err != nil {
		return nil, err
	}
	var versions []string
	for _, entry := range entries {
		versions = append(versions, entry.Version)
	}
	i, err := choose(versions, req.Version)
	if err != nil {
		return nil, err
	}
	link, err := index.Parse(append(entries[i].URLs, "")[0])
	if err != nil {
		return nil, fmt.Errorf("the index has no valid address for version %s", versions[i])
	}
	if IsOCI(link.String()) {
		if req.Source, req.Version = link.String(), versions[i]; link.Host != repo.Host {
			req.Username, req.Password = "", ""
		}
		return fromRegistry(ctx, client, req)
	}
	var archive []byte
	err = get(link, func(r io.Reader) (err error) { archive, err = readAtMost(r, req.MaxSize); return err })
	if want := strings.TrimPrefix(entries[i].Digest, "sha256:"); err == nil && want != "" && "sha256:"+want != store.Digest(archive) {
		return nil, errors.New("the archive does not match the digest in the repository's index; tell the repository's owner")
	}
	return archive, err
}

func download(client *http.Client, r *http.Request, read func(io.Reader) error) error {
	resp, err := client.Do(r)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	switch resp.StatusCode {
	case http.StatusOK:
		return read(resp.Body)
	case http.StatusUnauthorized, http.StatusForbidden:
		return errCredentials
	}
	return fmt.Errorf("%s answers %s; check the repository's address", r.URL.Redacted(), resp.Status)
}

// readIndex returns one chart's entries. Parsing a whole large index would take
// many times its size in memory, so other charts' lines are left out first.
func readIndex(r io.Reader, name string) ([]indexEntry, error) {
	var part bytes.Buffer
	var others []string
	lines := bufio.NewScanner(io.LimitReader(r, maxIndex))
	lines.Buffer(nil, maxIndexPart)
	inEntries, skipping, indent := false, false, 0
	for lines.Scan() && part.Len() <= maxIndexPart {
		line := lines.Text()
		body := strings.TrimLeft(line, " ")
		depth := len(line) - len(body)
		switch {
		case body == "" || body[0] == '#':
		case depth == 0:
			inEntries, skipping = strings.TrimSpace(line) == "entries:", false
		case inEntries && body[0] != '-' && (indent == 0 || depth == indent):
			key, _, _ := strings.Cut(body, ":")
			indent, others = depth, append(others, strings.Trim(key, `"'`))
			skipping = others[len(others)-1] != name
		}
		if !skipping {
			part.WriteString(line + "\n")
		}
	}
	var index struct {
		Entries map[string][]indexEntry `yaml:"entries"`
	}
	if lines.Err() != nil || part.Len() > maxIndexPart || yaml.Unmarshal(part.Bytes(), &index) != nil {
		return nil, errors.New("its index.yaml is cut off, too large or no chart index; check the repository's address")
	}
	if len(index.Entries[name]) == 0 {
		return nil, fmt.Errorf("the repository has no chart %q%s", name, text.Suggest(name, others))
	}
	return index.Entries[name], nil
}
