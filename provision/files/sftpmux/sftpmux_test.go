package sftpmux

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"testing"

	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

// The end-to-end tests have the real client and server. These have a client that misbehaves, and a cluster that is
// down.

type downTree struct{}

func (downTree) Find(_ context.Context, path string) (Place, error) {
	if path == "/" {
		return Place{Children: []string{"home"}}, nil
	}
	return Place{Volume: "home/site/data", Within: "/"}, nil
}

func (downTree) Serve(context.Context, string, io.Reader, io.Writer) error {
	return errs.Unavailable.Errorf("the cluster is down")
}

func exchange(ctx context.Context, requests []byte) (answers *bytes.Buffer, err error) {
	answers = new(bytes.Buffer)
	session := Session{Tree: downTree{}, Root: "/volume", Explain: func(error) {}}
	return answers, session.Serve(ctx, struct {
		io.Reader
		io.Writer
	}{bytes.NewReader(requests), answers})
}

func TestABadRequestGetsItsStatusAndTheSessionGoesOn(t *testing.T) {
	for reason, request := range map[string]packet{
		"no such file is open":     newPacket(fxpWrite, 7, "\x03abcd", uint64(0), "data"),
		"no packet of SFTP":        newPacket(fxpOpen, 7, uint32(99)),
		"only what is in a volume": newPacket(fxpMkdir, 7, "/..", uint32(0)),
		"does not know that":       newPacket(fxpExtended, 7, "copy-data"),
		"the cluster is down":      newPacket(fxpStat, 7, "home/site/data"),
	} {
		answers, err := exchange(t.Context(), append(request, newPacket(fxpStat, 8, ".")...))
		expect.Must(t, err)
		first, err := readPacket(answers, nil)
		expect.Must(t, err)
		expect.Equal(t, "its kind and ID", []uint32{uint32(first.kind()), first.id()}, []uint32{fxpStatus, 7})
		expect.Contains(t, string(first), reason)
		expect.Equal(t, "the next answer", answers.Bytes(), []byte(newPacket(fxpAttrs, 8, folderAttributes)))
	}
}

func TestAPacketOverTheLimitEndsTheSession(t *testing.T) {
	_, err := exchange(t.Context(), binary.BigEndian.AppendUint32(nil, maxPacket+1))
	expect.Refused(t, err, errs.Invalid, "no packet of SFTP")
}

func FuzzServe(f *testing.F) {
	f.Add([]byte(append(newPacket(fxpOpendir, 1, "/"), newPacket(fxpReaddir, 2, "\xff1")...)))
	f.Add([]byte(newPacket(fxpExtended, 1, "fsync@openssh.com", "\x00a")))
	f.Fuzz(func(t *testing.T, requests []byte) {
		if _, err := exchange(t.Context(), requests); errs.CodeOf(err) == errs.Internal {
			t.Error(err)
		}
	})
}
