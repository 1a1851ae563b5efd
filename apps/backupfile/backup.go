// Package backupfile writes and reads the file that holds one app's backup.
package backupfile

import (
	"archive/tar"
	"time"

	"dodo/apps"
)

// A backup is a gzipped tar file: backup.json, app.yaml, chart.tgz, secrets/NAME, perhaps
// chart-secrets.json, perhaps image/DIGEST for each part of a kept image, then volumes/NAME/ for each volume in the
// order of backup.json, then end.
const (
	// Only a backup with an image needs format 2, so any other can still go to an older dodo.
	plainFormat, backupFormat = 1, 2
	imageDir                  = "image/"
	volumeDir                 = "volumes/"
	lastEntry                 = "end"
	chartSecrets              = "chart-secrets.json"
	// maxBackupHead bounds what is held in memory: all but the volumes.
	maxBackupHead = apps.MaxChartSize + 8<<20
	// entryCost counts against maxBackupHead for each file, beside its size.
	entryCost = 1024
)

// Backup is all of an app but the content of its volumes.
type Backup struct {
	Format  int       `json:"format"`
	App     string    `json:"app"`
	Domain  string    `json:"domain"`
	Created time.Time `json:"created"`
	Volumes []Volume  `json:"volumes"`
	// Image is the digest of the image that it holds, if it holds one.
	Image string `json:"image,omitempty"`
	// HelmNumbers says how the numbers in File are read, as in store.Revision.
	HelmNumbers bool `json:"helmNumbers,omitempty"`
	// Hook is set in the description of a snapshot that has a dump.
	Hook *apps.Hook `json:"hook,omitempty"`

	File    []byte            `json:"-"`
	Chart   []byte            `json:"-"`
	Secrets map[string][]byte `json:"-"`
	// ChartSecrets is empty in a backup of a dodo that did not save them.
	ChartSecrets []ChartSecret `json:"-"`
}

// ChartSecret is a Kubernetes Secret that the app's chart made, such as one with a random password.
type ChartSecret struct {
	Name string            `json:"name"`
	Type string            `json:"type"`
	Data map[string][]byte `json:"data"`
}

// Volume describes one volume in a backup.
type Volume struct {
	Name     string `json:"name"`
	Size     string `json:"size"`
	Position int    `json:"position"`
}

// moved returns an entry under another name. Owners stay as numbers only, as
// names mean different users in different images.
func moved(h tar.Header, rename func(string) string) *tar.Header {
	h.Name = rename(h.Name)
	if h.Typeflag == tar.TypeLink {
		h.Linkname = rename(h.Linkname)
	}
	h.Uname, h.Gname, h.Format, h.PAXRecords = "", "", tar.FormatGNU, nil
	return &h
}
