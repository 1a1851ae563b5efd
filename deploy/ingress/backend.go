package ingress

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"dodo/deploy/kube"
	"dodo/deploy/manifest"
	"dodo/deploy/object"
	"dodo/deploy/workload"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// Backend is the pods behind one port of one of an app's Services.
type Backend struct {
	Service  string            `json:"service"`
	Port     int32             `json:"port"`
	Selector map[string]string `json:"selector"`
	Target   string            `json:"target"` // a port of the pods, by number or name
	// Annotations tell Traefik how to reach the pods, such as by h2c.
	Annotations map[string]string `json:"annotations,omitempty"`
}

// servicePort is a backend, with the name that its Service gives the port.
type servicePort struct {
	Backend
	name string
}

// servicePorts lists the ports of one protocol that lead to pods.
func servicePorts(m *manifest.Manifest, protocol corev1.Protocol) (ports []servicePort) {
	for _, obj := range m.Objects {
		if obj.GetKind() != "Service" || obj.Hook {
			continue
		}
		service, err := object.As[corev1.Service](obj.Object)
		if err != nil || len(service.Spec.Selector) == 0 {
			continue
		}
		for _, port := range service.Spec.Ports {
			if cmp.Or(port.Protocol, corev1.ProtocolTCP) != protocol {
				continue
			}
			target := cmp.Or(port.TargetPort, intstr.FromInt32(port.Port))
			ports = append(ports, servicePort{name: port.Name, Backend: Backend{
				Service:     cmp.Or(service.Annotations[kube.ServiceAnnotation], service.Name),
				Port:        port.Port,
				Selector:    service.Spec.Selector,
				Target:      target.String(),
				Annotations: backendAnnotations(service.Annotations),
			}})
		}
	}
	return ports
}

// FindBackend finds a port by number or name. Either the port or the Service may
// be left out, if what is given leaves no doubt.
func FindBackend(m *manifest.Manifest, service, port, protocol string) (Backend, error) {
	var all []string
	var found []Backend
	for _, p := range servicePorts(m, corev1.Protocol(protocol)) {
		all = append(all, fmt.Sprintf("%s:%d", p.Service, p.Port))
		portFits := port == "" || port == p.name || port == strconv.Itoa(int(p.Port))
		if !portFits || service != "" && service != p.Service {
			continue
		}
		// Many charts have a headless twin of their Service.
		isTwin := len(found) > 0 && found[0].Target == p.Target && maps.Equal(found[0].Selector, p.Selector)
		switch {
		case !isTwin:
			found = append(found, p.Backend)
		case len(found[0].Annotations) == 0:
			found[0].Annotations = p.Annotations
		}
	}
	asked, choices := strings.Trim(service+":"+port, ":"), strings.Join(all, ", ")
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(all) == 0:
		return Backend{}, errs.NotFound.
			Errorf("the app has no Service with a %s port, so there is nothing to expose", protocol)
	case len(found) == 0:
		return Backend{}, errs.NotFound.
			Errorf("the app has no %s port %s%s", protocol, asked, text.Suggest(asked, all)).
			Hint("it has %s", choices)
	}
	return Backend{}, errs.Invalid.Errorf("several ports fit").Hint("name one as SERVICE:PORT from %s", choices)
}

// FindTCPBackend finds a port of one of an app's Services. With no service named,
// the one named after the app settles any doubt.
func FindTCPBackend(m *manifest.Manifest, app, service, port string) (Backend, error) {
	backend, err := FindBackend(m, cmp.Or(service, app), port, string(corev1.ProtocolTCP))
	if err != nil {
		return FindBackend(m, service, port, string(corev1.ProtocolTCP))
	}
	return backend, nil
}

// SharePort reports whether two backends may lead to one port of one pod.
// Selectors do not count, as different ones can pick the same pod.
func SharePort(m *manifest.Manifest, a, b Backend) bool {
	others := spellings(m, b.Target)
	return slices.ContainsFunc(spellings(m, a.Target), func(port string) bool { return slices.Contains(others, port) })
}

// spellings returns a target, and every number that a pod has under that name.
func spellings(m *manifest.Manifest, target string) []string {
	list := []string{target}
	for _, obj := range m.Objects {
		path, _ := object.PodTemplatePath(obj.GetKind())
		content, _, _ := unstructured.NestedMap(obj.Object, path...) // with no path, it may be a Pod
		pod, _ := object.As[corev1.PodTemplateSpec](content)         // what is no pod has no ports
		for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			for _, port := range container.Ports {
				if port.Name == target {
					list = append(list, strconv.Itoa(int(port.ContainerPort)))
				}
			}
		}
	}
	return list
}

// service leads a port of its own to the backend.
func (b Backend) service(ns kube.Namespace, name string, port int32) *coreac.ServiceApplyConfiguration {
	only := coreac.ServicePort().WithProtocol(corev1.ProtocolTCP).WithPort(port).WithTargetPort(intstr.Parse(b.Target))
	return coreac.Service(name, ns.Name()).WithAnnotations(b.Annotations).
		WithSpec(coreac.ServiceSpec().WithSelector(b.Selector).WithPorts(only))
}

// Dial connects to a ready pod of a backend.
func (c *Client) Dial(ctx context.Context, ns kube.Namespace, backend Backend) (net.Conn, error) {
	pod, err := c.readyPod(ctx, ns, backend)
	if err != nil {
		return nil, err
	}
	return c.conn.DialPod(ctx, pod, backend.Target)
}

func (c *Client) readyPod(ctx context.Context, ns kube.Namespace, backend Backend) (*corev1.Pod, error) {
	selected := metav1.ListOptions{LabelSelector: labels.Set(backend.Selector).String()}
	pods, err := c.conn.Admin.Core.Pods(ns.Name()).List(ctx, selected)
	if err != nil {
		return nil, err
	}
	for _, pod := range pods.Items {
		ready := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		})
		if ready && pod.DeletionTimestamp == nil {
			return &pod, nil
		}
	}
	return nil, workload.ErrNoPods
}
