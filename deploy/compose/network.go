package compose

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"dodo/deploy/kube"
	"dodo/deploy/object"
	"dodo/store/util/folder"
)

// All Services are headless, so that a name leads to a pod, and to every port of it. The one of the app's own name
// gives each pod the name SERVICE.APP. Pods search that domain first, so each app has its own db.

// appObjects are those that belong to no one service.
func (t *translation) appObjects() []any {
	objects := []any{&corev1.Service{
		TypeMeta: core("Service"), ObjectMeta: metav1.ObjectMeta{Name: t.App},
		Spec: corev1.ServiceSpec{
			ClusterIP: corev1.ClusterIPNone, Selector: map[string]string{instanceLabel: t.App},
			// Under Docker a name is there before its service is healthy.
			PublishNotReadyAddresses: true,
		},
	}}
	if t.PullSecret == "" {
		return objects
	}
	return append(objects, &corev1.Secret{
		TypeMeta: core("Secret"), ObjectMeta: metav1.ObjectMeta{Name: t.pullSecretName()},
		Type: corev1.SecretTypeDockerConfigJson,
		Data: map[string][]byte{corev1.DockerConfigJsonKey: []byte(t.PullSecret)},
	})
}

// readyName is in DNS only while the service is ready.
func (t *translation) readyName(s *service) string { return fitName(t.App + "--" + s.label) }

func (t *translation) serviceObject(s *service) *corev1.Service {
	return &corev1.Service{
		TypeMeta: core("Service"),
		ObjectMeta: metav1.ObjectMeta{Name: t.readyName(s),
			Annotations: map[string]string{kube.ServiceAnnotation: s.Name}},
		Spec: corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone, Selector: t.selector(s), Ports: s.ports},
	}
}

// maxPorts bounds those that a Service lists, as a range in a file may have thousands.
const maxPorts = 50

// addPort lists a port, and returns the pod's port that it leads to, or 0 if it is none.
func (s *service) addPort(port, target int, protocol string) int32 {
	transport := corev1.Protocol(strings.ToUpper(cmp.Or(protocol, "tcp")))
	if port < 1 || port > 65535 || !slices.Contains([]corev1.Protocol{"TCP", "UDP", "SCTP"}, transport) {
		return 0
	}
	for _, listed := range s.ports {
		if int(listed.Port) == port && listed.Protocol == transport {
			return listed.TargetPort.IntVal
		}
	}
	s.ports = append(s.ports, corev1.ServicePort{
		Name: fmt.Sprint(strings.ToLower(string(transport)), "-", port), Protocol: transport,
		Port: int32(port), TargetPort: intstr.FromInt(target),
	})
	return int32(target)
}

// readPorts lists those that websites, published ports and ssh -L can lead to. It opens none.
func (t *translation) readPorts(s *service) {
	for _, port := range s.Ports[:min(len(s.Ports), maxPorts)] {
		s.addPort(int(port.Target), int(port.Target), port.Protocol)
	}
	for _, typed := range s.Expose[:min(len(s.Expose), maxPorts)] {
		s.addDeclaredPort(typed)
	}
	opened := map[string]bool{}
	for _, target := range t.Targets {
		if port := t.addTarget(s, target); port != 0 {
			opened[fmt.Sprint(port, "/", strings.ToLower(target.Protocol))] = true
			if target.Protocol == string(corev1.ProtocolTCP) {
				s.probed = cmp.Or(s.probed, port)
			}
		}
	}
	var closed []string
	for _, port := range s.Ports[:min(len(s.Ports), maxPorts)] {
		if name := fmt.Sprint(port.Target, "/", port.Protocol); !opened[name] && !slices.Contains(closed, name) {
			closed = append(closed, name)
		}
	}
	if len(closed) > 0 {
		number, protocol, _ := strings.Cut(closed[0], "/")
		t.note(s, fmt.Sprintf("only the environment's apps reach %s; "+
			"to open one, use --expose %s:%s or --publish %s:%[2]s:%[3]s",
			strings.Join(closed[:min(len(closed), 5)], ", "), s.Name, number, protocol), "ports")
	}
	s.hasPorts = len(s.ports) > 0
	t.noteNetworks(s)
	if !t.runsOnce(s) {
		for _, typed := range s.image.Config.Ports[:min(len(s.image.Config.Ports), maxPorts)] {
			s.addDeclaredPort(typed)
		}
	}
}

func (t *translation) noteNetworks(s *service) {
	if s.Hostname != "" && s.Hostname != s.label {
		t.note(s, "its host name is "+s.label+"; other services still find it as "+s.Hostname, "hostname")
	}
	for _, name := range sortedKeys(s.Networks) {
		if network := s.Networks[name]; network != nil && network.Ipv4Address+network.Ipv6Address != "" {
			t.note(s, "it gets no fixed address; others must use its name", "networks", name)
		}
	}
	for _, other := range t.services {
		isShared := func(name string) bool {
			_, has := other.Networks[name]
			return has
		}
		if len(s.Networks) > 0 && len(other.Networks) > 0 && !slices.ContainsFunc(sortedKeys(s.Networks), isShared) {
			t.notef("networks keep no services apart here: all apps of an environment reach one another")
		}
	}
}

// addDeclaredPort reads 80 or 53/udp. Of a range it takes the first.
func (s *service) addDeclaredPort(typed string) {
	number, protocol, _ := strings.Cut(typed, "/")
	number, _, _ = strings.Cut(number, "-")
	port, _ := strconv.Atoi(number) // what is no number is no port
	s.addPort(port, port, protocol)
}

// addTarget lists a port that the app's settings name, if it is this service's. It may be one that the file does not
// declare, or the number that it would have on Docker's host.
func (t *translation) addTarget(s *service, target Target) int32 {
	asked, _ := strconv.Atoi(target.Port) // a name, or none, is looked for among the listed ones
	inside, isDeclared := asked, false
	for _, port := range s.Ports {
		if port.Published == target.Port && strings.EqualFold(port.Protocol, target.Protocol) {
			inside, isDeclared = int(port.Target), true
		}
	}
	isDeclared = isDeclared ||
		slices.ContainsFunc(s.ports, func(p corev1.ServicePort) bool { return int(p.Port) == asked })
	if target.Service != s.Name && (target.Service != "" || !isDeclared && len(t.services) > 1) {
		return 0
	}
	return s.addPort(asked, inside, target.Protocol)
}

var hostName = regexp.MustCompile(`^[\w.-]{1,253}$`)

// otherNames returns NAME=HOST for each name by which a service may call one of its app, and that DNS cannot give.
// They cost it a small container, so one that only labels a container counts only if the service has it somewhere.
func (t *translation) otherNames(s *service) (pairs []string) {
	own := t.textOf(s)
	add := func(name string, of *service, isSure bool) {
		pair := name + "=" + of.label
		isUsed := isSure && of != s || bytes.Contains(own, []byte(name))
		if hostName.MatchString(name) && !strings.EqualFold(name, of.label) && isUsed && !slices.Contains(pairs, pair) {
			pairs = append(pairs, pair)
		}
	}
	numbered := numberedName.FindAllString(string(own), maxServices)
	for _, name := range sortedKeys(t.services) {
		other := t.services[name]
		add(other.Name, other, true)
		add(other.ContainerName, other, false)
		add(other.Hostname, other, false)
		for _, network := range sortedKeys(other.Networks) {
			for _, alias := range cmp.Or(other.Networks[network], new(types.ServiceNetworkConfig)).Aliases {
				add(alias, other, true)
			}
		}
		for _, container := range numbered {
			if strings.HasSuffix(container, "_"+name+"_1") || strings.HasSuffix(container, "-"+name+"-1") {
				add(container, other, false)
			}
		}
	}
	for _, link := range s.Links {
		if name, alias, _ := strings.Cut(link, ":"); t.services[name] != nil {
			add(alias, t.services[name], true)
		}
	}
	return pairs
}

// numberedName is one that Docker gives a container: PROJECT-SERVICE-1, or the same with underscores.
var numberedName = regexp.MustCompile(`[\w-]+[_-]1\b`)

// textOf joins all in which a service may name another: its settings, its files and its code.
func (t *translation) textOf(s *service) []byte {
	texts := [][]byte{object.JSON([]any{s.env, s.Command, s.Entrypoint, s.HealthCheck})}
	folders := []folder.Files{s.bundle}
	if s.build != nil {
		folders = append(folders, t.Files.Below(s.build.Context))
	}
	for _, files := range folders {
		for _, name := range files.Names() {
			if !slices.Contains(t.Main, name) {
				texts = append(texts, files[name].Data)
			}
		}
	}
	return bytes.Join(texts, []byte("\n"))
}
