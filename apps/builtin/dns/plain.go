package dns

import (
	"encoding/binary"

	"github.com/miekg/dns"

	"dodo/apps/builtin/dns/zone"
)

// The bits of a packet's flags, and of those of its OPT record.
const (
	replyFlag, opcodeBits, truncatedFlag = 0x8000, 0x7800, 0x0200
	// echoedFlags ask for recursion and for no validation, and rcodeBits say how it went.
	echoedFlags, rcodeBits = 0x0110, 0x000f
	dnssecFlag             = 0x8000

	maxLabel = 63
	// optSize is that of an OPT record with no options.
	optSize = 11
)

// plainQuery is one question with no key, and nothing else but an OPT record. Nearly all are so, and the library's
// types would take most of the time of their answers.
type plainQuery struct {
	zone.Question
	// head is the packet up to the end of the question.
	head   []byte
	hasOPT bool
	// size is that of the largest answer that the client takes.
	size int
}

// parsePlain gives the head also of another packet, if that has one question.
func parsePlain(packet []byte) (q plainQuery, ok bool) {
	at := func(offset int) uint16 { return binary.BigEndian.Uint16(packet[offset:]) }
	if len(packet) < zone.HeaderSize || at(2)&(replyFlag|opcodeBits) != 0 || at(4) != 1 || at(6)|at(8) != 0 {
		return q, false
	}
	root := zone.HeaderSize
	for root < len(packet) && packet[root] != 0 && packet[root] <= maxLabel {
		root += 1 + int(packet[root])
	}
	end := root + 5
	if end > len(packet) || packet[root] != 0 || root-zone.HeaderSize >= zone.MaxName {
		return q, false
	}
	q.head, q.size = packet[:end], dns.MinMsgSize
	q.Name, q.Type = zone.NameOf(packet[zone.HeaderSize:root+1]), at(root+1)
	if at(root+3) != dns.ClassINET || isTransfer(q.Type) {
		return q, false
	}
	if at(10) == 0 {
		return q, end == len(packet)
	}
	if at(10) != 1 || end+optSize > len(packet) || end+optSize+int(at(end+9)) != len(packet) {
		return q, false
	}
	q.hasOPT, q.DNSSEC, q.size = true, at(end+7)&dnssecFlag != 0, answerSize(at(end+3))
	version := packet[end+6]
	return q, packet[end] == 0 && at(end+1) == dns.TypeOPT && version == 0
}

func answerSize(offered uint16) int { return min(max(int(offered), dns.MinMsgSize), udpSize) }

// appendReply begins a reply with no records.
func (q plainQuery) appendReply(room []byte, flags uint16) []byte {
	packet := append(room[:0], q.head...)
	binary.BigEndian.PutUint16(packet[2:], binary.BigEndian.Uint16(packet[2:])&echoedFlags|replyFlag|flags)
	binary.BigEndian.PutUint16(packet[10:], 0)
	return packet
}

// appendOPT ends a reply.
func (q plainQuery) appendOPT(packet []byte) []byte {
	if !q.hasOPT {
		return packet
	}
	var flags uint16
	if q.DNSSEC {
		flags = dnssecFlag
	}
	binary.BigEndian.PutUint16(packet[10:], binary.BigEndian.Uint16(packet[10:])+1)
	packet = append(packet, 0) // its name is the root
	for _, field := range [...]uint16{dns.TypeOPT, udpSize, 0, flags, 0} {
		packet = binary.BigEndian.AppendUint16(packet, field)
	}
	return packet
}

// answerPlain returns nil unless the answer is at hand, and fits as it is.
func (zs *Zones) answerPlain(q plainQuery, room []byte) []byte {
	origin := zs.originFor(q.Question)
	if origin == "" {
		return q.appendOPT(q.appendReply(room, dns.RcodeRefused))
	}
	z := zs.ready(origin)
	if z == nil {
		return nil
	}
	packet, err := z.AppendAnswer(q.appendReply(room, 0), q.Question)
	if err != nil {
		return nil
	}
	if packet = q.appendOPT(packet); len(packet) > q.size {
		return nil
	}
	return packet
}
