package relay

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/netip"
	"testing"

	"github.com/pires/go-proxyproto"

	"dodo/store/util/expect"
)

func TestTheHelloIsReadAndKeptWhole(t *testing.T) {
	// A Traefik's PROXY header and the start of the hello may come in one read.
	for _, readBefore := range []int{0, 3, 200} {
		near, far := net.Pipe()
		var written bytes.Buffer
		done := make(chan struct{})
		go func() {
			defer close(done)
			_ = tls.Client(recorder{far, &written}, &tls.Config{ServerName: "Notes.Example.org"}).Handshake()
		}()
		start := make([]byte, readBefore)
		_, err := io.ReadFull(near, start)
		expect.Must(t, err)
		name, sent := readHello(near, start)
		expect.Must(t, near.Close())
		<-done
		expect.Equal(t, "the name", name, "notes.example.org")
		expect.Equal(t, "what was sent", sent, written.Bytes())
	}
}

type recorder struct {
	net.Conn
	written io.Writer
}

func (r recorder) Write(p []byte) (int, error) {
	n, err := r.Conn.Write(p)
	_, _ = r.written.Write(p[:n])
	return n, err
}

func TestTheHeaderHasAVisitorOfEitherFamily(t *testing.T) {
	for _, from := range []string{"192.0.2.7:4000", "[2001:db8::7]:4000"} {
		header, err := proxyproto.Read(bufio.NewReader(bytes.NewReader(proxyHeader(netip.MustParseAddrPort(from)))))
		expect.Must(t, err)
		expect.Equal(t, "the visitor", header.SourceAddr.String(), from)
	}
}

func TestOneNetworkCannotTakeAllTheRoom(t *testing.T) {
	var s Service
	from := func(address string) visitor { return visitor{from: netip.MustParseAddrPort(address), isBelieved: true} }
	var release func()
	for i := range maxVisitorsPerNetwork {
		release, _ = s.admit(from(fmt.Sprintf("[2001:db8::%x]:1", i)))
	}
	for address, want := range map[string]bool{
		"[2001:db8::ffff]:1": false, "[2001:db8:1::1]:1": true, "192.0.2.1:1": true,
	} {
		_, admitted := s.admit(from(address))
		expect.Equal(t, address, admitted, want)
	}
	release()
	_, admitted := s.admit(from("[2001:db8::ffff]:1"))
	expect.Equal(t, "after one has left", admitted, true)
}
