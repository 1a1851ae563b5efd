package fetch

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"

	"go.yaml.in/yaml/v3"

	"dodo/store"
	"dodo/store/util/errs"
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
	listing, err := download(ctx, client, req, repo, index)
	if err != nil {
		return nil, err
	}
	entries, err := readIndex(listing, req.Source)
	_ = listing.Close()
	if err != nil {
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
		return nil, errs.Invalid.Errorf("the index has no valid address for version %s", versions[i])
	}
	if IsOCI(link.String()) {
		req.Source, req.Version = link.String(), versions[i]
		if link.Host != repo.Host {
			req.Username, req.Password = "", ""
		}
		return fromRegistry(ctx, client, req)
	}
	body, err := download(ctx, client, req, repo, link)
	if err != nil {
		return nil, err
	}
	defer func() { _ = body.Close() }()
	archive, err := readAtMost(body, req.MaxSize)
	if err != nil {
		return nil, err
	}
	want := strings.TrimPrefix(entries[i].Digest, "sha256:")
	if want != "" && "sha256:"+want != store.Digest(archive) {
		return nil, errs.Invalid.Errorf("the archive does not match the digest in the repository's index").
			Hint("tell the repository's owner")
	}
	return archive, nil
}

func download(ctx context.Context, client *http.Client, req Request, repo, file *url.URL) (io.ReadCloser, error) {
	get, err := http.NewRequestWithContext(ctx, http.MethodGet, file.String(), nil)
	if err != nil {
		return nil, err
	}
	// The index may point anywhere, and the credentials are for this server only.
	if req.Username != "" && file.Host == repo.Host && file.Scheme == repo.Scheme {
		get.SetBasicAuth(req.Username, req.Password)
	}
	resp, err := client.Do(get)
	if err != nil {
		return nil, errs.Unavailable.Default(err)
	}
	if resp.StatusCode == http.StatusOK {
		return resp.Body, nil
	}
	_ = resp.Body.Close()
	code := errs.Unavailable
	switch resp.StatusCode {
	case http.StatusUnauthorized, http.StatusForbidden:
		return nil, errCredentials
	case http.StatusNotFound:
		code = errs.NotFound
	}
	return nil, code.Errorf("%s answers %s", get.URL.Redacted(), resp.Status).Hint("check the repository's address")
}

var errBadIndex = errs.Invalid.Errorf("its index.yaml is cut off, too large or no chart index").
	Hint("check the repository's address")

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
	if lines.Err() != nil || part.Len() > maxIndexPart {
		return nil, errBadIndex
	}
	if err := yaml.Unmarshal(part.Bytes(), &index); err != nil {
		return nil, errBadIndex
	}
	if len(index.Entries[name]) == 0 {
		return nil, errs.NotFound.Errorf("the repository has no chart %q%s", name, text.Suggest(name, others))
	}
	return index.Entries[name], nil
}
