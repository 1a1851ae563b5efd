package compose

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/compose-spec/compose-go/v2/types"
	"github.com/distribution/reference"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"dodo/deploy/kube"
	"dodo/deploy/object"
	"dodo/store/util/text"
)

const (
	instanceLabel = "app.kubernetes.io/instance"
	// stopGrace is Docker's.
	stopGrace = 10 * time.Second
	// steadySeconds keeps a program with no check from counting as ready if it exits at once.
	steadySeconds = 3
	maxReplicas   = 100
)

func (t *translation) selector(s *service) map[string]string {
	return map[string]string{instanceLabel: t.App, kube.ProcessLabel: s.Name}
}

// makePod makes a service's Deployment, and the objects that go with it.
func (t *translation) makePod(s *service) {
	grace := *cmp.Or(s.StopGracePeriod, new(types.Duration(stopGrace)))
	pod := corev1.PodSpec{
		Hostname: s.label, Subdomain: t.App, HostAliases: t.hostAliases(s),
		AutomountServiceAccountToken: new(false),
		// These would set variables such as REDIS_PORT=tcp://…, which programs take for their own.
		EnableServiceLinks:            new(false),
		TerminationGracePeriodSeconds: new(max(int64(time.Duration(grace).Seconds()), 1)),
	}
	if s.Init != nil && *s.Init {
		pod.ShareProcessNamespace = new(true) // the pod's first process then reaps, and the program is not number 1
	}
	main := corev1.Container{Name: s.label, WorkingDir: s.WorkingDir, TTY: s.Tty, Stdin: s.StdinOpen}
	t.setImage(s, &pod, &main)
	t.setCommand(s, &main)
	t.setEnvironment(s, &main)
	t.setResources(s, &main)
	t.setSecurity(s, &pod, &main)
	t.addStartup(s, &pod, &main)

	deployment := &appsv1.Deployment{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"},
		ObjectMeta: metav1.ObjectMeta{Name: s.workload},
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(s.replicas())), Selector: &metav1.LabelSelector{MatchLabels: t.selector(s)},
			// As under Docker, two versions of a service never run at once.
			Strategy: appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType},
		},
	}
	if s.replicas() < 0 || s.replicas() > maxReplicas {
		t.refuse(s, fmt.Sprintf("a service has up to %d replicas", maxReplicas), "give it fewer", "deploy")
	}
	if t.runsOnce(s) {
		// Its pod is then ready when it has ended well, so others wait for it as for any service.
		pod.InitContainers = append(pod.InitContainers, main)
		pod.Containers = []corev1.Container{helper("done", idleScript)}
		s.describe("runs to its end at each start; if it is a server, use --set services.%s.once=false", s.Name)
	} else {
		t.setChecks(s, &main)
		pod.Containers = []corev1.Container{main}
		if main.ReadinessProbe == nil {
			deployment.Spec.MinReadySeconds = steadySeconds
		}
	}
	deployment.Spec.Template = t.podTemplate(s, pod)
	s.objects = append(s.objects, t.serviceObject(s), deployment)
}

func (t *translation) podTemplate(s *service, pod corev1.PodSpec) corev1.PodTemplateSpec {
	labels, together := t.selector(s), s.companions(t.App)
	maps.Copy(labels, together)
	for _, key := range sortedKeys(together) {
		if pod.Affinity == nil {
			pod.Affinity = &corev1.Affinity{PodAffinity: new(corev1.PodAffinity)}
		}
		terms := &pod.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
		*terms = append(*terms, corev1.PodAffinityTerm{
			TopologyKey:   corev1.LabelHostname,
			LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{key: together[key]}},
		})
	}
	// It starts anew with what it depends on, as a program such as nginx looks an address up only once.
	inputs := [][]byte{object.JSON(s.objects), object.JSON(pod)}
	for _, name := range sortedKeys(s.DependsOn) {
		inputs = append(inputs, []byte(t.services[name].hash))
	}
	s.hash = object.Digest(inputs...)
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: labels, Annotations: map[string]string{"checksum/inputs": s.hash}},
		Spec:       pod,
	}
}

// notBuilt stands for an image until its build has run.
const notBuilt = "localhost/not-built"

func (t *translation) setImage(s *service, pod *corev1.PodSpec, c *corev1.Container) {
	// Kubernetes would pull a latest tag at every start, and so update a program unasked.
	c.Image, c.ImagePullPolicy = s.Image, corev1.PullIfNotPresent
	system, arch, _ := strings.Cut(s.Platform, "/")
	arch, _, _ = strings.Cut(arch, "/")
	if system != "" && system != "linux" {
		t.refuse(s, "only programs for Linux run here", "use an image for Linux", "platform")
	}
	if s.Build != nil {
		s.build = t.buildOf(s)
		c.Image, arch = cmp.Or(s.image.Reference, notBuilt), s.image.Arch
		pod.ImagePullSecrets = []corev1.LocalObjectReference{named(t.pullSecretName())}
		s.becomes = slices.Insert(s.becomes, 0, fmt.Sprintf("Deployment/%s, built from %s",
			s.workload, s.Build.Context))
	} else {
		if _, err := reference.ParseNormalizedNamed(s.Image); err != nil {
			t.refuse(s, fmt.Sprintf("%q is no image's name", text.Shorten(s.Image, 100)),
				"if it has a variable, set that with --env NAME=VALUE", "image")
		}
		if s.PullPolicy == types.PullPolicyAlways {
			c.ImagePullPolicy = corev1.PullAlways
		}
		s.becomes = slices.Insert(s.becomes, 0, fmt.Sprintf("Deployment/%s, of %s", s.workload, s.Image))
	}
	if arch != "" {
		pod.NodeSelector = map[string]string{corev1.LabelArchStable: strings.Replace(arch, "x86_64", "amd64", 1)}
	}
}

func (t *translation) pullSecretName() string { return t.App + ".dodo-pull" }

func (t *translation) setCommand(s *service, c *corev1.Container) {
	c.Command, c.Args = literal(s.Entrypoint), literal(s.Command)
	if s.Entrypoint == nil || len(s.Entrypoint) > 0 && s.Entrypoint[0] != "" {
		return
	}
	if len(s.Command) == 0 {
		t.refuse(s, "with its entry point taken away, it has nothing to run", "give it a command", "entrypoint")
	}
	c.Command, c.Args = c.Args, nil
}

// literal keeps Kubernetes from expanding $(NAME) in some words.
func literal(words []string) (escaped []string) {
	for _, word := range words {
		escaped = append(escaped, strings.ReplaceAll(word, "$", "$$"))
	}
	return escaped
}

var leastRequests = corev1.ResourceList{
	corev1.ResourceCPU: resource.MustParse("1m"), corev1.ResourceMemory: resource.MustParse("4Mi"),
}

func (t *translation) setResources(s *service, c *corev1.Container) {
	resources := cmp.Or(s.Deploy, new(types.DeployConfig)).Resources
	limits, reserved := cmp.Or(resources.Limits, new(types.Resource)), cmp.Or(resources.Reservations,
		new(types.Resource))
	if len(reserved.Devices)+len(reserved.GenericResources) > 0 {
		t.refuse(s, hostKeys["devices"], onItsOwn, "deploy", "resources")
	}
	c.Resources = corev1.ResourceRequirements{Requests: leastRequests.DeepCopy(), Limits: corev1.ResourceList{}}
	set := func(list corev1.ResourceList, memory types.UnitBytes, cpus float32) {
		if memory > 0 {
			list[corev1.ResourceMemory] = *resource.NewQuantity(int64(memory), resource.BinarySI)
		}
		if milli := int64(cpus*1000 + 0.5); milli > 0 {
			list[corev1.ResourceCPU] = *resource.NewMilliQuantity(milli, resource.DecimalSI)
		}
	}
	set(c.Resources.Limits, cmp.Or(s.MemLimit, limits.MemoryBytes), cmp.Or(s.CPUS, float32(limits.NanoCPUs)))
	set(c.Resources.Requests, cmp.Or(s.MemReservation, reserved.MemoryBytes), float32(reserved.NanoCPUs))
	if s.settings.Memory != "" {
		c.Resources.Limits[corev1.ResourceMemory] = t.amount(s.settings.Memory, "services."+s.Name+".memory")
	}
	for name, limit := range c.Resources.Limits {
		if request := c.Resources.Requests[name]; request.Cmp(limit) > 0 {
			c.Resources.Requests[name] = limit
		}
	}
}

func (t *translation) hostAliases(s *service) (aliases []corev1.HostAlias) {
	for _, host := range sortedKeys(s.ExtraHosts) {
		for _, address := range s.ExtraHosts[host] {
			_, err := netip.ParseAddr(address)
			switch {
			case address == "host-gateway":
				t.note(s, host+" is left out, as a service cannot reach its machine", "extra_hosts")
			case err != nil || len(validation.IsDNS1123Subdomain(host)) > 0:
				t.refuse(s, fmt.Sprintf("%q is no host name with an IP address", text.Shorten(host+":"+address, 100)),
					"write it like mail.example.org:192.0.2.1", "extra_hosts")
			default:
				aliases = append(aliases, corev1.HostAlias{IP: address, Hostnames: []string{host}})
			}
		}
	}
	return aliases
}
