package ingress

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"
	appsac "k8s.io/client-go/applyconfigurations/apps/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	metaac "k8s.io/client-go/applyconfigurations/meta/v1"

	"dodo/deploy/kube"
	"dodo/deploy/object"
	"dodo/store"
	"dodo/store/util/text"
)

// A node pulls from localhost with no TLS and no setting. The forwarder listens there, and passes each request on to
// the callback endpoint as the ingress would: with the cluster's key, and over TLS if that endpoint has it.

// traefikImage is that of dodo's own ingress.
const traefikImage = "traefik:v3.7.1"

const forwarderRoutes = `http:
  routers:
    images: {rule: "PathPrefix(\"/v2/\")", service: dodo, middlewares: [key]}
  middlewares:
    key: {headers: {customRequestHeaders: {%s: %q}}}
  services:
    dodo: {loadBalancer: {servers: [{url: "%s://%s"}], serversTransport: dodo}}
  serversTransports:
    dodo: {serverName: %s%s}
`

func (cb Callback) forwarderName() string { return cb.name() + "-images" }

func (cb Callback) forwarder() []any {
	name, scheme, trust := cb.forwarderName(), "http", ""
	if cb.Certificate != nil {
		scheme, trust = "https", fmt.Sprintf(", rootCAs: [%q]", cb.Certificate)
	}
	routes := fmt.Appendf(nil, forwarderRoutes, store.KeyHeader, cb.Key, scheme, cb.Addr, CallbackHost(cb.Server),
		trust)
	// This fails until the route is loaded, and while dodo cannot be reached.
	reachesDodo := coreac.HTTPGetAction().WithHost("127.0.0.1").WithPort(intstr.FromInt(cb.ImagePort)).
		WithPath("/v2" + store.ProbePath)
	container := smallContainer("forwarder", traefikImage).
		WithArgs(
			fmt.Sprint("--entrypoints.images.address=127.0.0.1:", cb.ImagePort),
			"--providers.file.filename=/routes/routes.yaml",
			"--providers.file.watch=false", "--global.checknewversion=false").
		WithVolumeMounts(coreac.VolumeMount().WithName("routes").WithMountPath("/routes")).
		WithStartupProbe(coreac.Probe().WithHTTPGet(reachesDodo).WithPeriodSeconds(1).WithFailureThreshold(3600))
	labels := map[string]string{"dodo/forwarder": cb.Server}
	pod := coreac.PodTemplateSpec().WithLabels(labels).
		WithAnnotations(map[string]string{"dodo/routes": object.Digest(routes)}).
		WithSpec(coreac.PodSpec().WithHostNetwork(true).WithAutomountServiceAccountToken(false).
			WithTerminationGracePeriodSeconds(2).
			WithTolerations(coreac.Toleration().WithOperator(corev1.TolerationOpExists)).
			WithVolumes(coreac.Volume().WithName("routes").
				WithSecret(coreac.SecretVolumeSource().WithSecretName(name))).
			WithContainers(container))
	return []any{
		coreac.Secret(name, kube.System.Name()).WithData(map[string][]byte{"routes.yaml": routes}),
		appsac.DaemonSet(name, kube.System.Name()).WithLabels(labels).WithSpec(appsac.DaemonSetSpec().
			WithSelector(metaac.LabelSelector().WithMatchLabels(labels)).WithTemplate(pod)),
	}
}

// smallContainer has no privileges, and little memory.
func smallContainer(name, image string) *coreac.ContainerApplyConfiguration {
	harmless := coreac.SecurityContext().WithRunAsUser(65534).WithRunAsGroup(65534).WithReadOnlyRootFilesystem(true).
		WithAllowPrivilegeEscalation(false).WithCapabilities(coreac.Capabilities().WithDrop("ALL"))
	return coreac.Container().WithName(name).WithImage(image).WithSecurityContext(harmless).
		WithResources(coreac.ResourceRequirements().
			WithRequests(corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("16Mi")}).
			WithLimits(corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("256Mi")}))
}

// Forwarders returns the pods through which the nodes reach this dodo's images.
func (c *Client) Forwarders(ctx context.Context) ([]kube.Pod, error) {
	pods, err := c.conn.Pods(ctx, kube.System, "")
	return c.forwardersAmong(pods), err
}

func (c *Client) forwardersAmong(pods []*kube.Summary) (list []kube.Pod) {
	for _, s := range pods {
		if strings.HasPrefix(s.Name, c.Callback().forwarderName()+"-") && s.DeletionTimestamp == nil &&
			!s.Pod.NodeLost {
			list = append(list, *s.Pod)
		}
	}
	return list
}

// AwaitForwarders returns once every node that is up can pull. A pull that fails is only tried again after a pause.
func (c *Client) AwaitForwarders(ctx context.Context, progress kube.Progress) error {
	return c.conn.AwaitPods(ctx, kube.System, "", func(pods []*kube.Summary) (bool, error) {
		forwarders := c.forwardersAmong(pods)
		i := slices.IndexFunc(forwarders, func(p kube.Pod) bool { return !p.Ready })
		if i < 0 {
			return len(forwarders) > 0, nil
		}
		progress(ForwarderTrouble(forwarders[i], c.Callback().ImagePort), forwarders[i].Problem != "")
		return false, nil
	})
}

// ForwarderTrouble says why a node cannot pull yet.
func ForwarderTrouble(p kube.Pod, port int) string {
	if p.Crashed != "" {
		return fmt.Sprintf("the image forwarder on the node %s has failed; if port %d is taken there, "+
			"dodo's operator can choose another with --image-port", p.Node, port)
	}
	return fmt.Sprintf("the image forwarder on the node %s %s", p.Node,
		cmp.Or(text.Line(p.Problem), "is starting, or does not reach dodo"))
}
