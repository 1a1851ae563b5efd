package images

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/http"
	"regexp"
	"time"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"dodo/deploy/kube"
	"dodo/store"
)

// password is an environment's, for its images. Its ID is the user.
func (s *Service) password(envID string) (string, error) {
	key, err := s.Store.SecretOnce("images/key", func() ([]byte, error) { return []byte(rand.Text()), nil })
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(envID))
	return hex.EncodeToString(mac.Sum(nil)), err
}

// PullSecret is the Docker configuration with which an environment's pods get its images.
func (s *Service) PullSecret(env store.Env) (string, error) {
	password, err := s.password(env.ID)
	login := base64.StdEncoding.EncodeToString([]byte(env.ID + ":" + password))
	return fmt.Sprintf(`{"auths":{%q:{"auth":%q}}}`, s.host(), login), err
}

var partPath = regexp.MustCompile(
	`^/v2/` + kube.KeptImages + `/([a-z0-9]+)/[a-z0-9-]+/(manifests|blobs)/(sha256:[0-9a-f]{64})$`)

// ServeHTTP is as much of a registry as a node needs to pull an image by its digest. Nothing can be written through it.
// The caller has checked that the request comes from a cluster.
func (s *Service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/v2"+store.ProbePath {
		return
	}
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		http.Error(w, "dodo's images can only be read here", http.StatusMethodNotAllowed)
		return
	}
	user, given, _ := r.BasicAuth()
	password, err := s.password(user)
	if err != nil || !hmac.Equal([]byte(given), []byte(password)) {
		w.Header().Set("WWW-Authenticate", `Basic realm="dodo"`)
		http.Error(w, "an image is for its own environment's pods", http.StatusUnauthorized)
		return
	}
	part := partPath.FindStringSubmatch(r.URL.Path)
	if part == nil || part[1] != user {
		http.NotFound(w, r)
		return
	}
	blob, err := s.Images.Of(user).OpenBlob(digest.Digest(part[3]))
	if err != nil {
		http.NotFound(w, r)
		return
	}
	defer func() { _ = blob.Close() }()
	w.Header().Set("Docker-Content-Digest", part[3])
	w.Header().Set("Content-Type", "application/octet-stream")
	if part[2] == "manifests" {
		w.Header().Set("Content-Type", ocispec.MediaTypeImageManifest)
	}
	http.ServeContent(w, r, "", time.Time{}, blob)
}
