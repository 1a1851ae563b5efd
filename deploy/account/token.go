package account

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	watchtools "k8s.io/client-go/tools/watch"

	"dodo/deploy/kube"
	"dodo/store/util/errs"
)

// Tokens go by the names of their Secrets.

func (c *Client) secrets() corev1client.SecretInterface {
	return c.conn.Admin.Core.Secrets(kube.System.Name())
}

// requestToken makes a Secret, which the controller manager then fills.
func (c *Client) requestToken(ctx context.Context, server string) (string, error) {
	account := kube.OwnPrefix + server
	secret, err := c.secrets().Create(ctx, &corev1.Secret{
		Type: corev1.SecretTypeServiceAccountToken,
		ObjectMeta: metav1.ObjectMeta{
			Name:        account + "-" + strings.ToLower(rand.Text()[:6]),
			Labels:      map[string]string{serverLabel: server},
			Annotations: map[string]string{corev1.ServiceAccountNameKey: account},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	return secret.Name, nil
}

// signInWith returns a kubeconfig that works with a token.
func (c *Client) signInWith(ctx context.Context, token string) ([]byte, error) {
	value, err := c.awaitToken(ctx, token)
	if err != nil {
		return nil, err
	}
	kubeconfig, err := withToken(c.conn.Kubeconfig(), value)
	if err != nil {
		return nil, err
	}
	if err := c.try(ctx, kubeconfig); err != nil {
		return nil, err
	}
	return kubeconfig, nil
}

func (c *Client) awaitToken(ctx context.Context, token string) (value string, err error) {
	only := metav1.ListOptions{
		FieldSelector: "metadata.name=" + token, ResourceVersion: "0", TimeoutSeconds: new(int64(30)),
	}
	changes, err := c.secrets().Watch(ctx, only)
	if err != nil {
		return "", err
	}
	_, err = watchtools.UntilWithoutRetry(ctx, changes, func(event watch.Event) (bool, error) {
		if secret, ok := event.Object.(*corev1.Secret); ok {
			value = string(secret.Data[corev1.ServiceAccountTokenKey])
		}
		return value != "", nil
	})
	if err != nil {
		return "", kube.TransientError{Err: errors.New("the controller manager has not issued a token")}
	}
	return value, nil
}

// withToken returns a kubeconfig whose only credentials are a token's value.
func withToken(kubeconfig []byte, value string) ([]byte, error) {
	config, err := clientcmd.Load(kubeconfig)
	if err != nil {
		return nil, err
	}
	config.AuthInfos = map[string]*clientcmdapi.AuthInfo{kube.FieldManager: {Token: value}}
	config.Contexts[config.CurrentContext].AuthInfo = kube.FieldManager
	return clientcmd.Write(*config)
}

func (c *Client) try(ctx context.Context, kubeconfig []byte) error {
	conn, err := kube.Connect(c.conn.Name(), kubeconfig, c.conn.Tunnel())
	if err != nil {
		return err
	}
	defer conn.Close()
	// A new binding takes a moment to count.
	pauses := &backoff.ExponentialBackOff{
		InitialInterval: 50 * time.Millisecond, Multiplier: 2, MaxInterval: 2 * time.Second,
	}
	listServers := func() ([]string, error) { return New(conn).Servers(ctx) }
	_, err = backoff.Retry(ctx, listServers, backoff.WithBackOff(pauses), backoff.WithMaxTries(7))
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil {
		refused := errs.Unavailable.Errorf("the API server does not take dodo's service account (%v)", err).
			Hint("give a kubeconfig that leads to it directly, not through a proxy")
		return kube.TransientError{Err: refused}
	}
	return nil
}

// DropToken withdraws a token that will not be used, even if ctx has ended. If it cannot, the next DropTokens does.
func (c *Client) DropToken(ctx context.Context, token string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), briefTimeout)
	defer cancel()
	_ = c.secrets().Delete(ctx, token, metav1.DeleteOptions{})
}

// DropTokens withdraws all of a dodo's tokens but one.
func (c *Client) DropTokens(ctx context.Context, server, keep string) error {
	return c.secrets().DeleteCollection(ctx, metav1.DeleteOptions{},
		metav1.ListOptions{LabelSelector: serverLabel + "=" + server, FieldSelector: "metadata.name!=" + keep})
}
