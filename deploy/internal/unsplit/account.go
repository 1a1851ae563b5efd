package unsplit

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	metaac "k8s.io/client-go/applyconfigurations/meta/v1"
	rbacac "k8s.io/client-go/applyconfigurations/rbac/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/retry"

	"dodo/store"
)

// Each dodo has a service account in a cluster. Its binding marks the cluster as
// that dodo's and owns the account, so whoever deletes it has locked that dodo out.
const serverLabel = "dodo/server"

var bindingResource = rbacv1.SchemeGroupVersion.WithResource("clusterrolebindings")

func bindingOf(server string) store.Object {
	return store.Object{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "ClusterRoleBinding", Name: ownPrefix + server}
}

// Servers lists the dodos that have an account in the cluster.
func (c *Cluster) Servers(ctx context.Context) (ids []string, err error) {
	list, err := c.admin.dynamic.Resource(bindingResource).List(ctx, metav1.ListOptions{LabelSelector: serverLabel})
	if err != nil {
		return nil, err
	}
	for _, binding := range list.Items {
		ids = append(ids, binding.GetLabels()[serverLabel])
	}
	return ids, nil
}

// LockOut takes a dodo's rights in the cluster away, with some objects of its own.
func (c *Cluster) LockOut(ctx context.Context, server string, objects []store.Object) error {
	return c.own(System, "").prune(ctx, append([]store.Object{bindingOf(server)}, objects...), nil)
}

// LockedOut reports whether the cluster answers, and refuses this dodo.
func (c *Cluster) LockedOut(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	_, err := c.Servers(ctx)
	return apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err)
}

// NewAccount gives a dodo its account with a new token, and returns a kubeconfig
// that has been seen to work. Infrastructure charts may hold any right, so it is a cluster admin.
func (c *Cluster) NewAccount(ctx context.Context, server string) (kubeconfig []byte, token string, err error) {
	ns, name, labels := System.Namespace(), ownPrefix+server, map[string]string{serverLabel: server}
	set := c.own(System, "", rbacac.ClusterRoleBinding(name).WithLabels(labels).
		WithRoleRef(rbacac.RoleRef().WithAPIGroup(rbacv1.GroupName).WithKind("ClusterRole").WithName("cluster-admin")).
		WithSubjects(rbacac.Subject().WithKind("ServiceAccount").WithNamespace(ns).WithName(name)))
	binding, err := set.applyAll(ctx, set.objects)
	if err != nil {
		return nil, "", err
	}
	owner := metaac.OwnerReference().WithAPIVersion(binding[0].APIVersion).WithKind(binding[0].Kind).WithName(name).WithUID(binding[0].state.UID)
	if _, err := c.own(System, "", coreac.ServiceAccount(name, ns).WithOwnerReferences(owner)).Apply(ctx, nil); err != nil {
		return nil, "", err
	}
	secret, err := c.admin.core.Secrets(ns).Create(ctx, &corev1.Secret{Type: corev1.SecretTypeServiceAccountToken, ObjectMeta: metav1.ObjectMeta{
		Name: name + "-" + strings.ToLower(rand.Text()[:6]), Labels: labels, Annotations: map[string]string{corev1.ServiceAccountNameKey: name},
	}}, metav1.CreateOptions{})
	if err != nil {
		return nil, "", err
	}
	kubeconfig, err = c.signInWith(ctx, secret)
	if err != nil {
		c.DropToken(ctx, secret.Name)
		return nil, "", err
	}
	return kubeconfig, secret.Name, nil
}

func (c *Cluster) signInWith(ctx context.Context, secret *corev1.Secret) ([]byte, error) {
	secret, err := c.awaitToken(ctx, secret)
	if err != nil {
		return nil, err
	}
	kubeconfig, err := c.withToken(string(secret.Data[corev1.ServiceAccountTokenKey]))
	if err != nil {
		return nil, err
	}
	return kubeconfig, c.try(ctx, kubeconfig)
}

func (c *Cluster) awaitToken(ctx context.Context, secret *corev1.Secret) (*corev1.Secret, error) {
	changes, err := c.admin.core.Secrets(secret.Namespace).Watch(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + secret.Name, TimeoutSeconds: new(int64(30))})
	if err != nil {
		return secret, err
	}
	defer changes.Stop()
	for event := range changes.ResultChan() {
		if filled, ok := event.Object.(*corev1.Secret); ok && len(filled.Data[corev1.ServiceAccountTokenKey]) > 0 {
			return filled, nil
		}
	}
	return secret, TransientError{errors.New("the controller manager has not issued a token")}
}

func (c *Cluster) withToken(token string) ([]byte, error) {
	config, err := clientcmd.Load(c.access.Load().kubeconfig)
	if err != nil {
		return nil, err
	}
	config.AuthInfos = map[string]*clientcmdapi.AuthInfo{fieldManager: {Token: token}}
	config.Contexts[config.CurrentContext].AuthInfo = fieldManager
	return clientcmd.Write(*config)
}

func (c *Cluster) try(ctx context.Context, kubeconfig []byte) error {
	other, err := Connect(c.name, kubeconfig, nil)
	if err != nil {
		return err
	}
	defer other.Close()
	// A new binding takes a moment to count.
	backoff := wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Steps: 7}
	err = retry.OnError(backoff, func(error) bool { return ctx.Err() == nil }, func() error {
		_, err := other.Servers(ctx)
		return err
	})
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil {
		return TransientError{fmt.Errorf("the API server does not take dodo's service account (%v); give a kubeconfig that leads to it directly, not through a proxy", err)}
	}
	return nil
}

// DropToken withdraws a token that will not be used, even if ctx has ended. If it cannot, the next DropTokens does.
func (c *Cluster) DropToken(ctx context.Context, token string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), checkTimeout)
	defer cancel()
	_ = c.admin.core.Secrets(System.Namespace()).Delete(ctx, token, metav1.DeleteOptions{})
}

// DropTokens withdraws all of a dodo's tokens but one.
func (c *Cluster) DropTokens(ctx context.Context, server, keep string) error {
	return c.admin.core.Secrets(System.Namespace()).DeleteCollection(ctx, metav1.DeleteOptions{},
		metav1.ListOptions{LabelSelector: serverLabel + "=" + server, FieldSelector: "metadata.name!=" + keep})
}
