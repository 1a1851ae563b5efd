package repo

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
)

// A request of the hook is whole, or holds a ref that no check accepts.
func FuzzReadPush(f *testing.F) {
	f.Add("quarantine /q\ndetach\noption\nref 0000 abcd refs/heads/main\nend\n")
	f.Add("ref abcd 0000 refs/heads/a b\nen")
	r := &Repo{dir: f.TempDir()}
	f.Fuzz(func(t *testing.T, request string) {
		push := r.readPush(bufio.NewScanner(strings.NewReader(request)))
		if !strings.Contains("\n"+request, "\nend") && !slices.Contains(push.Refs, RefUpdate{}) {
			t.Fatalf("a request that is cut off gave %v", push.Refs)
		}
		for _, ref := range push.Refs {
			if !strings.Contains(request, ref.Name) {
				t.Fatalf("%v was not asked for", ref)
			}
		}
	})
}

// No text for the client can pose as the verdict.
func FuzzRemote(f *testing.F) {
	f.Add("error: a\naccept\n")
	f.Fuzz(func(t *testing.T, text string) {
		var sent strings.Builder
		_, _ = remote{&sent}.Write([]byte(text))
		for line := range strings.Lines(sent.String()) {
			if line[0] != '>' || !strings.HasSuffix(line, "\n") {
				t.Fatalf("the hook was sent %q", line)
			}
		}
	})
}

// pushOf is a push of deltas that each claim a result of that size.
func pushOf(count uint32, result uint64) []byte {
	delta := binary.AppendUvarint([]byte{1}, result)
	object := bytes.NewBuffer([]byte{byte(plumbing.OFSDeltaObject)<<4 | byte(len(delta)), 1})
	zipped := zlib.NewWriter(object)
	_, _ = zipped.Write(delta)
	_ = zipped.Close()
	start := binary.BigEndian.AppendUint32([]byte("0007ref0000PACK\x00\x00\x00\x02"), count)
	return slices.Concat(start, bytes.Repeat(object.Bytes(), int(count)), plumbing.ZeroHash[:])
}

func TestAPushIsMeasuredAsItUnpacks(t *testing.T) {
	for want, push := range map[string][]byte{
		"a file in the push is larger than the limit of 32 MiB": pushOf(1, 1<<40),
		"the push unpacks to more than the limit of 500 MiB":    pushOf(20, uint64(configLimits.object)),
	} {
		var passed bytes.Buffer
		err := copyPush(&passed, bytes.NewReader(push), configLimits, func(string) {})
		if err == nil || !strings.HasPrefix(err.Error(), want) || passed.String() != "0007ref0000" {
			t.Errorf("got %v, and git got %q; want %s", err, passed.String(), want)
		}
	}
}

func FuzzCopyPush(f *testing.F) {
	f.Add(pushOf(2, 100))
	f.Add(pushOf(1, 1<<40))
	f.Fuzz(func(t *testing.T, push []byte) {
		var passed bytes.Buffer
		err := copyPush(&passed, bytes.NewReader(push), configLimits, func(string) {})
		if !bytes.HasPrefix(push, passed.Bytes()) {
			t.Fatalf("git got %q", passed.Bytes())
		}
		if err != nil {
			return
		}
		err = copyPush(io.Discard, bytes.NewReader(push[:passed.Len()-1]), configLimits, func(string) {})
		if !errors.Is(err, io.EOF) {
			t.Fatal("git got more or less than the push")
		}
	})
}
