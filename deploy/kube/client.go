package kube

import (
	"context"
	"net/http"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	cliresource "k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/dynamic"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
)

// Client reaches the cluster as one user. All share one connection.
type Client struct {
	Dynamic dynamic.Interface
	Core    corev1client.CoreV1Interface

	config    *rest.Config
	transport http.RoundTripper
}

// As returns a client that impersonates a user or, with none, has dodo's own rights.
func (c *Conn) As(user string) (*Client, error) {
	client := &Client{config: c.config, transport: c.link}
	if user != "" {
		client.transport = transport.NewImpersonatingRoundTripper(transport.ImpersonationConfig{UserName: user}, c.link)
	}
	shared := &http.Client{Transport: client.transport}
	var err error
	client.Dynamic, err = dynamic.NewForConfigAndClient(c.config, shared)
	if err != nil {
		return nil, err
	}
	client.Core, err = client.newCore(shared)
	if err != nil {
		return nil, err
	}
	return client, nil
}

func (c *Client) newCore(through *http.Client) (corev1client.CoreV1Interface, error) {
	config := rest.CopyConfig(c.config)
	config.ContentType = runtime.ContentTypeProtobuf
	return corev1client.NewForConfigAndClient(config, through)
}

// Resource returns the objects of one kind in a namespace, which is empty for a cluster-wide kind.
func (c *Client) Resource(mapping *meta.RESTMapping, namespace string) dynamic.ResourceInterface {
	return c.Dynamic.Resource(mapping.Resource).Namespace(namespace)
}

// BoundCore is Core for a library that makes its requests without a context. They all get ctx.
func (c *Client) BoundCore(ctx context.Context) (corev1client.CoreV1Interface, error) {
	return c.newCore(c.bound(ctx))
}

// BoundREST is like BoundCore, for the unstructured objects of any API group.
func (c *Client) BoundREST(ctx context.Context, gv schema.GroupVersion) (*rest.RESTClient, error) {
	config := rest.CopyConfig(c.config)
	config.ContentConfig = cliresource.UnstructuredPlusDefaultContentConfig()
	config.GroupVersion, config.APIPath = &gv, "/apis"
	if gv.Group == "" {
		config.APIPath = "/api"
	}
	return rest.RESTClientForConfigAndClient(config, c.bound(ctx))
}

func (c *Client) bound(ctx context.Context) *http.Client {
	return &http.Client{Transport: boundTransport{ctx, c.transport}}
}

// boundTransport gives a context to requests that a library makes without one.
type boundTransport struct {
	ctx  context.Context
	next http.RoundTripper
}

func (b boundTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	return b.next.RoundTrip(req.WithContext(b.ctx))
}
