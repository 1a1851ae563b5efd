package dns

import (
	"net/netip"
	"sync"
	"time"
)

// maxNetworks bounds memory under a flood from forged addresses.
const maxNetworks = 100000

// limiter counts UDP answers by network and second, so that dodo is of little
// use for flooding a forged address.
type limiter struct {
	rate int // 0 is no limit

	mu     sync.Mutex
	second int64
	counts map[netip.Prefix]int
}

// excess returns by how many answers a client's network is over the rate.
func (l *limiter) excess(client netip.Addr) int {
	if l.rate == 0 {
		return 0
	}
	bits := 56
	client = client.Unmap()
	if client.Is4() {
		bits = 24
	}
	network, _ := client.Prefix(bits) // the length fits the address
	now := time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	if now.Unix() != l.second || len(l.counts) > maxNetworks {
		l.second, l.counts = now.Unix(), map[netip.Prefix]int{}
	}
	l.counts[network]++
	return max(0, l.counts[network]-l.rate)
}
