// Package volume owns an app's data in a cluster: it lists, makes, checks and purges its
// PersistentVolumeClaims, and copies their files through short-lived pods.
package volume

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"dodo/deploy/helm"
	"dodo/deploy/kube"
)

// Client manages the volumes of one cluster.
type Client struct {
	conn *kube.Conn
	helm *helm.Client
}

// New returns a Client.
func New(conn *kube.Conn, releases *helm.Client) *Client { return &Client{conn: conn, helm: releases} }

// Volume is one of an app's claims.
type Volume struct {
	Name string `json:"name"`
	Size string `json:"size"`
	// Position is the claim's place among those of the chart, by which it is
	// found again under another app's name; -1 if the chart no longer has it.
	Position int `json:"position"`
}

// List returns the claims of a deployed app that have a volume.
func (c *Client) List(ctx context.Context, ns kube.Namespace, app string) (volumes []Volume, err error) {
	deployed, err := c.helm.Deployed(ctx, ns, app)
	if err != nil {
		return nil, err
	}
	list, err := c.conn.Admin.Core.PersistentVolumeClaims(ns.Name()).List(ctx, kube.OfApp(app))
	if err != nil {
		return nil, err
	}
	ofChart := deployed.Claims(app)
	for _, claim := range list.Items {
		if claim.Status.Phase == corev1.ClaimBound && claim.DeletionTimestamp == nil {
			size := claim.Spec.Resources.Requests.Storage().String()
			volumes = append(volumes, Volume{Name: claim.Name, Size: size, Position: position(ofChart, claim.Name)})
		}
	}
	return volumes, nil
}

func position(claims []*unstructured.Unstructured, name string) int {
	return slices.IndexFunc(claims, func(claim *unstructured.Unstructured) bool { return claim.GetName() == name })
}

// Claim is one of an environment's, with or without a volume.
type Claim struct{ App, Name, Size string }

// Claims returns those of an environment's apps, in order of name.
func (c *Client) Claims(ctx context.Context, ns kube.Namespace) (claims []Claim, err error) {
	list, err := c.conn.Admin.Core.PersistentVolumeClaims(ns.Name()).List(ctx, metav1.ListOptions{
		LabelSelector: kube.AppLabel,
	})
	if err != nil {
		return nil, err
	}
	for _, claim := range list.Items {
		if claim.DeletionTimestamp == nil {
			size := claim.Spec.Resources.Requests.Storage().String()
			claims = append(claims, Claim{App: claim.Labels[kube.AppLabel], Name: claim.Name, Size: size})
		}
	}
	return claims, nil
}

// HasExclusive reports whether an app has a claim that only one pod at a time can mount.
func (c *Client) HasExclusive(ctx context.Context, ns kube.Namespace, app string) (bool, error) {
	list, err := c.conn.Admin.Core.PersistentVolumeClaims(ns.Name()).List(ctx, kube.OfApp(app))
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(list.Items, IsExclusive), nil
}

// IsExclusive reports whether only one pod at a time can mount a claim.
func IsExclusive(claim corev1.PersistentVolumeClaim) bool {
	return slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteOncePod)
}

// HasAny reports whether an app has any claim.
func (c *Client) HasAny(ctx context.Context, ns kube.Namespace, app string) (bool, error) {
	list, err := c.conn.Admin.Core.PersistentVolumeClaims(ns.Name()).List(ctx, kube.OfApp(app))
	if err != nil {
		return false, err
	}
	return len(list.Items) > 0, nil
}

// Bytes is its size, or zero if that cannot be read.
func (v Volume) Bytes() int64 {
	size, _ := resource.ParseQuantity(v.Size)
	return size.Value()
}
