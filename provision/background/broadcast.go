package background

import (
	"sync"
	"time"
)

// Broadcast wakes all who wait for it. The zero value works.
type Broadcast struct {
	mu   sync.Mutex
	next chan struct{}
}

// NextOrAfter returns a channel that is closed at the next Send, or after d.
func (b *Broadcast) NextOrAfter(d time.Duration) <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next == nil {
		b.next = make(chan struct{})
	}
	sent, either := b.next, make(chan struct{})
	go func() {
		defer close(either)
		select {
		case <-sent:
		case <-time.After(d):
		}
	}()
	return either
}

// Send wakes those who wait now.
func (b *Broadcast) Send() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next != nil {
		close(b.next)
	}
	b.next = nil
}

// After returns a channel that is closed after d.
func After(d time.Duration) <-chan struct{} {
	over := make(chan struct{})
	time.AfterFunc(d, func() { close(over) })
	return over
}

// Notify wakes whoever waits on a channel with room for one, and never blocks.
func Notify(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
