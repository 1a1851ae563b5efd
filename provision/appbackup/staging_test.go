package appbackup

import (
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"testing"
)

func TestAStagedBackupLeavesRoom(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "staged"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	for spare, want := range map[uint64]error{1: nil, math.MaxUint64: ErrNoRoom} {
		if _, err := io.WriteString(sparingWriter{t.Context(), file, spare}, "data"); !errors.Is(err, want) {
			t.Errorf("with %d to spare: got %v, want %v", spare, err, want)
		}
	}
}
