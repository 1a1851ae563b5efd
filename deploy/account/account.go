// Package account owns dodo's service account in a cluster, and its tokens.
//
// Each dodo has one. Its binding marks the cluster as that dodo's and owns the
// account, so whoever deletes the binding has locked that dodo out.
package account

import (
	"context"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	metaac "k8s.io/client-go/applyconfigurations/meta/v1"
	rbacac "k8s.io/client-go/applyconfigurations/rbac/v1"

	"dodo/deploy/apply"
	"dodo/deploy/kube"
	"dodo/deploy/object"
	"dodo/store"
)

const (
	serverLabel = "dodo/server"
	// briefTimeout bounds a request whose caller goes on without the answer.
	briefTimeout = 5 * time.Second
)

var bindingResource = rbacv1.SchemeGroupVersion.WithResource("clusterrolebindings")

// Client manages the accounts in one cluster.
type Client struct{ conn *kube.Conn }

// New returns a Client.
func New(conn *kube.Conn) *Client { return &Client{conn: conn} }

// Servers lists the dodos that have an account in the cluster.
func (c *Client) Servers(ctx context.Context) (ids []string, err error) {
	list, err := c.conn.Admin.Dynamic.Resource(bindingResource).
		List(ctx, metav1.ListOptions{LabelSelector: serverLabel})
	if err != nil {
		return nil, err
	}
	for _, binding := range list.Items {
		ids = append(ids, binding.GetLabels()[serverLabel])
	}
	return ids, nil
}

// LockOut takes a dodo's rights in the cluster away, with some objects of its own.
func (c *Client) LockOut(ctx context.Context, server string, objects []store.Object) error {
	binding := store.Object{
		APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "ClusterRoleBinding", Name: kube.OwnPrefix + server,
	}
	return apply.AsAdmin(c.conn, kube.System, "").Prune(ctx, append([]store.Object{binding}, objects...), nil)
}

// LockedOut reports whether the cluster answers, and refuses this dodo.
func (c *Client) LockedOut(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, briefTimeout)
	defer cancel()
	_, err := c.Servers(ctx)
	return apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err)
}

// Create gives a dodo its account with a new token, and returns a kubeconfig that has been seen
// to work, and the token's name. Infrastructure charts may hold any right, so it is a cluster admin.
func (c *Client) Create(ctx context.Context, server string) (kubeconfig []byte, token string, err error) {
	if err := c.applyAccount(ctx, server); err != nil {
		return nil, "", err
	}
	token, err = c.requestToken(ctx, server)
	if err != nil {
		return nil, "", err
	}
	kubeconfig, err = c.signInWith(ctx, token)
	if err != nil {
		c.DropToken(ctx, token)
		return nil, "", err
	}
	return kubeconfig, token, nil
}

func (c *Client) applyAccount(ctx context.Context, server string) error {
	admin, ns, name := apply.AsAdmin(c.conn, kube.System, ""), kube.System.Name(), kube.OwnPrefix+server
	binding := rbacac.ClusterRoleBinding(name).WithLabels(map[string]string{serverLabel: server}).
		WithRoleRef(rbacac.RoleRef().WithAPIGroup(rbacv1.GroupName).WithKind("ClusterRole").WithName("cluster-admin")).
		WithSubjects(rbacac.Subject().WithKind("ServiceAccount").WithNamespace(ns).WithName(name))
	applied, err := admin.Apply(ctx, object.FromConfigs(binding))
	if err != nil {
		return err
	}
	owner := metaac.OwnerReference().WithAPIVersion(applied[0].APIVersion).WithKind(applied[0].Kind).
		WithName(name).WithUID(applied[0].State.UID)
	_, err = admin.Apply(ctx, object.FromConfigs(coreac.ServiceAccount(name, ns).WithOwnerReferences(owner)))
	return err
}
