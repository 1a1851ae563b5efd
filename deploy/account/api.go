package account

import (
	"context"
	"dodo/deploy/internal/unsplit"
	"dodo/store"
)

type Client struct {
	Unsplit *unsplit.Cluster
}

// Servers lists the dodos that have an account in the cluster.
func (c *Client) Servers(ctx context.Context) (ids []string, err error) {
	return c.Unsplit.Servers(ctx)
}

// LockOut takes a dodo's rights in the cluster away, with some objects of its own.
func (c *Client) LockOut(ctx context.Context, server string, objects []store.Object) error {
	return c.Unsplit.LockOut(ctx, server, objects)
}

// LockedOut reports whether the cluster answers, and refuses this dodo.
func (c *Client) LockedOut(ctx context.Context) bool {
	return c.Unsplit.LockedOut(ctx)
}

// Create gives a dodo its account with a new token, and returns a kubeconfig
// that has been seen to work. Infrastructure charts may hold any right, so it is a cluster admin.
func (c *Client) Create(ctx context.Context, server string) (kubeconfig []byte, token string, err error) {
	return c.Unsplit.NewAccount(ctx, server)
}

// DropToken withdraws a token that will not be used, even if ctx has ended. If it cannot, the next DropTokens does.
func (c *Client) DropToken(ctx context.Context, token string) {
	c.Unsplit.DropToken(ctx, token)
}

// DropTokens withdraws all of a dodo's tokens but one.
func (c *Client) DropTokens(ctx context.Context, server, keep string) error {
	return c.Unsplit.DropTokens(ctx, server, keep)
}
