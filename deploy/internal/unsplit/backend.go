package unsplit

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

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

// Backend finds a port by number or name. Either the port or the Service may
// be left out, if what is given leaves no doubt.
func (p *Preview) Backend(service, port, protocol string) (Backend, error) {
	var all []string
	var found []Backend
	for _, obj := range p.objects {
		var svc corev1.Service
		if obj.GetKind() != "Service" || obj.hook || runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &svc) != nil {
			continue
		}
		for _, sp := range svc.Spec.Ports {
			if len(svc.Spec.Selector) == 0 || sp.Protocol != corev1.Protocol(protocol) && (sp.Protocol != "" || protocol != "TCP") {
				continue
			}
			all = append(all, fmt.Sprintf("%s:%d", svc.Name, sp.Port))
			b := Backend{Service: svc.Name, Port: sp.Port, Selector: svc.Spec.Selector, Target: sp.TargetPort.String()}
			b.Annotations = backendAnnotations(svc.Annotations)
			if sp.TargetPort == (intstr.IntOrString{}) {
				b.Target = strconv.Itoa(int(sp.Port))
			}
			// Many charts have a headless twin of their Service.
			twin := len(found) > 0 && found[0].Target == b.Target && fmt.Sprint(found[0].Selector) == fmt.Sprint(b.Selector)
			portFits := port == "" || port == sp.Name || port == strconv.Itoa(int(sp.Port))
			if !portFits || service != "" && service != svc.Name {
				continue
			}
			if !twin {
				found = append(found, b)
			} else if len(found[0].Annotations) == 0 {
				found[0].Annotations = b.Annotations
			}
		}
	}
	asked := strings.Trim(service+":"+port, ":")
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(all) == 0:
		return Backend{}, fmt.Errorf("the app has no Service with a %s port, so there is nothing to expose", protocol)
	case len(found) == 0:
		return Backend{}, fmt.Errorf("the app has no %s port %s%s; it has %s", protocol, asked, text.Suggest(asked, all), strings.Join(all, ", "))
	}
	return Backend{}, fmt.Errorf("several ports fit; name one as SERVICE:PORT from %s", strings.Join(all, ", "))
}

// SharePort reports whether two backends may lead to one port of one pod.
// Selectors do not count, as different ones can pick the same pod.
func (p *Preview) SharePort(a, b Backend) bool {
	others := p.spellings(b.Target)
	return slices.ContainsFunc(p.spellings(a.Target), func(port string) bool { return slices.Contains(others, port) })
}

// spellings returns a target, and every number that a pod has under that name.
func (p *Preview) spellings(target string) []string {
	list := []string{target}
	for _, obj := range p.objects {
		var pod corev1.PodTemplateSpec
		content, _, _ := unstructured.NestedMap(obj.Object, podTemplates[obj.GetKind()]...) // with no path, it may be a Pod
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(content, &pod)            // what is no pod has no ports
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
