// Package relocate has what a cluster does when an environment moves to or from it, beside copying files: it finds out
// what the environment has and whether that fits, copies its objects, fetches its images, and brings it to rest.
package relocate

import (
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"dodo/deploy/kube"
	"dodo/deploy/volume"
)

// Client does so in one cluster.
type Client struct{ conn *kube.Conn }

// New returns a Client.
func New(conn *kube.Conn) *Client { return &Client{conn: conn} }

// Holding is the volumes of one app, which may be a removed one.
type Holding struct {
	App string
	// Claims are those that have a volume.
	Claims []string
	// Exclusive means that no mover can mount them beside the app.
	Exclusive bool
}

func (c *Client) claims(ctx context.Context, ns kube.Namespace) ([]corev1.PersistentVolumeClaim, error) {
	list, err := c.conn.Admin.Core.PersistentVolumeClaims(ns.Name()).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(list.Items, func(claim corev1.PersistentVolumeClaim) bool {
		return claim.DeletionTimestamp != nil
	}), nil
}

// Holdings returns those of an environment, in order of app.
func (c *Client) Holdings(ctx context.Context, ns kube.Namespace) ([]Holding, error) {
	claims, err := c.claims(ctx, ns)
	return holdingsOf(claims), err
}

func holdingsOf(claims []corev1.PersistentVolumeClaim) []Holding {
	byApp := map[string]Holding{}
	for _, claim := range claims {
		if app := claim.Labels[kube.AppLabel]; app != "" && claim.Status.Phase == corev1.ClaimBound {
			held := byApp[app]
			byApp[app] = Holding{app, append(held.Claims, claim.Name), held.Exclusive || volume.IsExclusive(claim)}
		}
	}
	return slices.SortedFunc(maps.Values(byApp), func(a, b Holding) int { return strings.Compare(a.App, b.App) })
}
