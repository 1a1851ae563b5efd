package tunnel

import (
	"context"
	"sync"
)

const (
	// batchSize holds four of SSH's largest packets.
	batchSize = 128 << 10
	// A write below smallWrite is a whole request or answer, as a rule, which no other follows at once.
	smallWrite = 4 << 10
)

// batcher joins the writes that come while one is under way. Go's SSH sends each large packet in two, and the system
// calls would cost more than the encryption.
type batcher struct {
	life    context.Context
	write   func([]byte)
	writing sync.Mutex
	// The one buffer that is being filled waits in the channel that says how much it holds.
	empty, some, full chan []byte
}

// newBatcher calls write, which must end life if it fails.
func newBatcher(life context.Context, write func([]byte)) *batcher {
	b := &batcher{
		life: life, write: write, empty: make(chan []byte, 1), some: make(chan []byte, 1), full: make(chan []byte, 1),
	}
	b.empty <- nil
	go func() {
		for spare := []byte(nil); ; {
			var batch []byte
			select {
			case batch = <-b.some:
			case batch = <-b.full:
			case <-life.Done():
				return
			}
			b.writing.Lock()
			b.empty <- spare[:0]
			write(batch)
			b.writing.Unlock()
			spare = batch
		}
	}()
	return b
}

func (b *batcher) Write(p []byte) (int, error) {
	var batch []byte
	select {
	case batch = <-b.empty:
	case batch = <-b.some:
	case <-b.life.Done():
		return 0, context.Cause(b.life)
	}
	if len(batch) == 0 && len(p) < smallWrite && b.writing.TryLock() {
		b.write(p)
		b.writing.Unlock()
		b.empty <- batch
		return len(p), context.Cause(b.life)
	}
	if batch = append(batch, p...); len(batch) < batchSize {
		b.some <- batch
	} else {
		b.full <- batch
	}
	return len(p), nil
}
