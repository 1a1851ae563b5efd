package zone

import (
	"fmt"

	"github.com/miekg/dns"
)

// MaxName is the length of the longest name.
const MaxName = 255

// Name is a name as a packet has it, in lower case and with no compression.
type Name string

// ParseName reads a whole name as a zone file spells it.
func ParseName(spelled string) (Name, error) {
	var wire [MaxName + 1]byte
	n, err := dns.PackDomainName(spelled, wire[:], 0, nil, false)
	if err != nil {
		return "", fmt.Errorf("the name %s: %w", spelled, err)
	}
	return NameOf(wire[:n]), nil
}

// NameOf is the name in some bytes of a packet.
func NameOf(wire []byte) Name { return Name(lower(wire)) }

// lower changes only the letters of ASCII, which no label's length can be taken for.
func lower(wire []byte) string {
	lowered := append(make([]byte, 0, MaxName), wire...)
	for i, c := range lowered {
		if 'A' <= c && c <= 'Z' {
			lowered[i] = c + 'a' - 'A'
		}
	}
	return string(lowered)
}

// Parent is empty for the root.
func (n Name) Parent() Name { return n[1+int(n[0]):] }

func (n Name) String() string {
	spelled, _, _ := dns.UnpackDomainName([]byte(n), 0) // it was a name when it was made
	return spelled
}

func (n Name) isWithin(origin Name) bool {
	for len(n) > len(origin) {
		n = n.Parent()
	}
	return n == origin
}

const wildcardLabel = "\x01*"

func (n Name) isWildcard() bool { return len(n) > 2 && n[:2] == wildcardLabel }
