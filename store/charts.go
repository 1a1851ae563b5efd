package store

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"dodo/store/util/errs"
)

var digestForm = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)

// ChartGrants say who may use a kept chart, by Key(holder, digest). A holder is an environment's ID, or Everyone.
const ChartGrants Table[bool] = "chart-grants"

// Everyone holds the charts of the catalogue.
const Everyone = "*"

// GrantChart lets a holder use the chart of a digest.
func (s *Store) GrantChart(holder, digest string) error {
	_, granted, err := ChartGrants.Read(s, Key(holder, digest))
	if err != nil || granted {
		return err
	}
	return s.Update(func(tx *Tx) error {
		ChartGrants.Put(tx, Key(holder, digest), true)
		return nil
	})
}

// IsChartGranted reports whether the environment of an ID may use the chart of a digest.
func IsChartGranted(tx *Tx, envID, digest string) bool {
	return ChartGrants.Has(tx, Key(envID, digest)) || ChartGrants.Has(tx, Key(Everyone, digest))
}

// Digest names a chart archive by its content.
func Digest(archive []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(archive)) }

// KeepChart stores a chart archive for good, under its Digest. It replaces a damaged copy.
func (s *Store) KeepChart(archive []byte) error {
	path := s.chartPath(Digest(archive))
	if kept, err := os.ReadFile(path); err == nil && bytes.Equal(kept, archive) {
		return nil
	}
	if err := MakeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	return WriteFile(path, archive, 0o600)
}

// Chart returns a kept archive, or fs.ErrNotExist if it is missing or damaged.
func (s *Store) Chart(digest string) ([]byte, error) {
	if !digestForm.MatchString(digest) {
		return nil, fs.ErrNotExist
	}
	archive, err := os.ReadFile(s.chartPath(digest))
	if err != nil {
		return nil, err
	}
	if Digest(archive) != digest {
		return nil, errs.Damaged.Errorf("%s is damaged: %w", s.chartPath(digest), fs.ErrNotExist)
	}
	return archive, nil
}

// ChartBytes is the size of the kept charts that the environment of an ID was granted.
func (s *Store) ChartBytes(envID string) (size int64, err error) {
	err = s.View(func(tx *Tx) error {
		for _, key := range ChartGrants.Keys(tx, Key(envID, "")) {
			// A chart of the repository has no file here.
			if info, err := os.Stat(s.chartPath(strings.TrimPrefix(key, Key(envID, "")))); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size, err
}

func (s *Store) chartPath(digest string) string {
	return filepath.Join(s.dir, "charts", strings.TrimPrefix(digest, "sha256:")+".tgz")
}
