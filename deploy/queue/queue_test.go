package queue

import (
	"context"
	"testing"
)

func TestAnItemIsHeldOnceAndComesAgainIfAddedMeanwhile(t *testing.T) {
	q := New[string](t.Context())
	q.Add("home")
	q.Add("home")
	if q.Len() != 1 {
		t.Fatalf("it holds %d", q.Len())
	}
	item, _ := q.Get()
	q.Add(item)
	if q.Len() != 0 {
		t.Error("a second worker could get the item")
	}
	q.Done(item)
	if q.Len() != 1 {
		t.Error("the item does not come again")
	}
}

func TestTheEndOfItsContextFreesAWorker(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	q := New[string](ctx)
	go cancel()
	if item, shutDown := q.Get(); !shutDown {
		t.Errorf("got %q", item)
	}
}
