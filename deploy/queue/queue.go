// Package queue is the work queue of Kubernetes' controllers, for the parts of dodo that import no Kubernetes library.
package queue

import (
	"context"

	"k8s.io/client-go/util/workqueue"
)

// Queue holds each item once, however often it is added. One that is added while it is worked on comes again.
type Queue[T comparable] = workqueue.TypedDelayingInterface[T]

// New returns a queue that shuts down when ctx ends.
func New[T comparable](ctx context.Context) Queue[T] {
	q := workqueue.NewTypedDelayingQueue[T]()
	context.AfterFunc(ctx, q.ShutDown)
	return q
}
