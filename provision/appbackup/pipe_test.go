package appbackup

import (
	"bytes"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func openPipe(t *testing.T, spare uint64) *diskPipe {
	p, err := newDiskPipe(t.TempDir(), spare)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestADiskPipeNeedsNoReaderWhileThereIsRoom(t *testing.T) {
	p, sent := openPipe(t, 1), bytes.Repeat([]byte("a secret "), 100_000)
	for piece := range slices.Chunk(sent, 70_000) {
		if _, err := p.Write(piece); err != nil {
			t.Fatal(err)
		}
	}
	if stored, err := io.ReadAll(p.file); err != nil || len(stored) != len(sent) || bytes.Contains(stored, sent[:9]) {
		t.Errorf("the file does not hold all of it, encrypted: %d bytes, %v", len(stored), err)
	}
	var got bytes.Buffer
	if err := errors.Join(p.Close(), p.drain(&got)); err != nil || !bytes.Equal(got.Bytes(), sent) {
		t.Errorf("got %d of %d bytes: %v", got.Len(), len(sent), err)
	}
}

func TestADiskPipeWithNoRoomHoldsOneWrite(t *testing.T) {
	const piece = 10_000
	p, sent := openPipe(t, math.MaxUint64), make([]byte, 200*piece)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	var got bytes.Buffer
	drained := make(chan error)
	go func() { drained <- p.drain(&got) }()
	for data := range slices.Chunk(sent, piece) {
		if _, err := p.Write(data); err != nil {
			t.Fatal(err)
		}
	}
	if info, err := p.file.Stat(); err != nil || info.Size() > piece {
		t.Errorf("the file has grown: %v, %v", info, err)
	}
	if err := errors.Join(p.Close(), <-drained); err != nil || !bytes.Equal(got.Bytes(), sent) {
		t.Errorf("got %d of %d bytes: %v", got.Len(), len(sent), err)
	}
}

func TestAnAbortedDiskPipeEndsBothSides(t *testing.T) {
	p := openPipe(t, math.MaxUint64)
	written := make(chan error)
	go func() {
		_, err := io.Copy(p, rand.NewChaCha8([32]byte{}))
		written <- err
	}()
	if _, err := p.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	p.Abort()
	for _, err := range []error{<-written, p.drain(io.Discard)} {
		if !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("got %v, want %v", err, io.ErrClosedPipe)
		}
	}
}
