// Command mirror stands in for the image registries and for npm's, for builds in a cluster that has no route out.
// It serves a folder: v2/ as the registry's paths, and npm/ with the tarballs of npm pack.
package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha1"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"strings"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: mirror ADDRESS FOLDER")
	}
	folder := os.Args[2]
	files := http.FileServer(http.Dir(folder))
	http.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "/manifests/") {
			w.Header().Set("Content-Type", "application/vnd.oci.image.manifest.v1+json")
		}
		name, isNPM := strings.CutPrefix(r.URL.Path, "/npm/")
		if !isNPM || strings.HasSuffix(name, ".tgz") {
			files.ServeHTTP(w, r)
			return
		}
		describePackage(w, r, filepath.Join(folder, "npm"), name)
	})
	log.Fatal(http.ListenAndServe(os.Args[1], nil))
}

// describePackage answers npm's question about a package, of which there is one version.
func describePackage(w http.ResponseWriter, r *http.Request, folder, name string) {
	flat := strings.NewReplacer("@", "", "/", "-").Replace(name)
	found, _ := filepath.Glob(filepath.Join(folder, flat+"-[0-9]*.tgz"))
	if len(found) == 0 {
		http.NotFound(w, r)
		return
	}
	fields, checksum, err := readTarball(found[0])
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	address := "http://" + r.Host + "/npm/" + filepath.Base(found[0])
	fields["dist"] = fmt.Appendf(nil, `{"tarball": %q, "shasum": "%x"}`, address, checksum)
	w.Header().Set("Content-Type", "application/json")
	description, _ := json.Marshal(fields) // it was read as JSON
	_, _ = fmt.Fprintf(w, `{"name": %q, "dist-tags": {"latest": %s}, "versions": {%[2]s: %s}}`,
		name, fields["version"], description)
}

// readTarball returns the fields of a package's package.json, and the file's checksum.
func readTarball(path string) (fields map[string]json.RawMessage, checksum [sha1.Size]byte, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, checksum, err
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, checksum, err
	}
	for entries := tar.NewReader(unzipped); ; {
		header, err := entries.Next()
		if err != nil {
			return nil, checksum, err
		}
		if header.Name == "package/package.json" {
			err := json.NewDecoder(entries).Decode(&fields)
			return fields, sha1.Sum(data), err
		}
	}
}
