package ingress

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	appsac "k8s.io/client-go/applyconfigurations/apps/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	discoveryac "k8s.io/client-go/applyconfigurations/discovery/v1"
	metaac "k8s.io/client-go/applyconfigurations/meta/v1"

	"dodo/deploy/kube"
	"dodo/store"
)

// When Traefik cannot ask the gate, it answers 500 with no words, and an error page would also replace an app's own.
// So the gate gets a name with two addresses: dodo's, and that of a pod that listens only while dodo does not. Traefik
// takes whichever accepts its connection, and shows the visitor what that one answers.

// Standby is what that pod needs.
type Standby struct {
	// Page is what visitors see.
	Page []byte
	// DodoCertificate and Certificate, in PEM, are both of GateHost. Key is that of the second, which the pod shows.
	DodoCertificate, Certificate, Key []byte
	// InUse means that guarded apps ask by that name, and not only a probe.
	InUse bool
}

// GateHost is the name that leads to a dodo, or else to its standby.
func GateHost(server string) string { return standbyName(server) + "." + kube.System.Name() + ".svc" }

func standbyName(server string) string { return kube.OwnPrefix + server + "-standby" }

// An answer of 200 would let a visitor in. A service with no servers can only give 503, which keeps its status when
// the page is put in.
const standbyRoutes = `http:
  routers:
    gate: {rule: "PathPrefix(\"/\")", service: none, middlewares: [page], tls: {}}
  middlewares:
    page: {errors: {status: ["503"], service: page, query: /page.html}}
  services:
    none: {loadBalancer: {servers: []}}
    page: {loadBalancer: {servers: [{url: "http://` + standbyPageAddress + `"}]}}
tls:
  certificates: [{certFile: /files/tls.crt, keyFile: /files/tls.key}]
`

// standbyPageAddress has a port that is never dodo's.
const standbyPageAddress = "127.0.0.1:1"

// A pod that a firewall keeps from dodo would close the apps for nothing, so it must have reached dodo once. Its note
// of that outlasts a reboot.
const standbyScript = `answers() { nc -w 2 "$ADDRESS" "$PORT" -e true 2>/dev/null; }
until [ -e /state/reached ] || answers; do sleep 2; done
touch /state/reached
while sleep 2; do
  answers && continue
  traefik --entrypoints.gate.address=":$PORT" --entrypoints.gate.transport.keepalivemaxtime=10s \
    --providers.file.filename=/files/routes.yaml --providers.file.watch=false --global.checknewversion=false &
  until answers; do sleep 0.5; done
  kill $!
  wait
done`

// byName returns a gate that asks at GateHost. It speaks TLS, as a pod's address may soon be another's.
func (cb Callback) byName(gate forwardAuth) forwardAuth {
	gate.Address = fmt.Sprintf("https://%s:%d/gate", GateHost(cb.Server), cb.Addr.Port())
	gate.TLS = &clientTLS{CASecret: standbyName(cb.Server)}
	return gate
}

func (cb Callback) standbyProbeHost() string { return standbyName(cb.Server) + ".invalid" }

// standby returns the pod, its name, and a route that tries that name.
func (cb Callback) standby(controller Controller, gate forwardAuth) []any {
	name, port := standbyName(cb.Server), int32(cb.Addr.Port())
	labels := map[string]string{"dodo/standby": cb.Server}
	service, slice := serviceAt(kube.System, name, cb.Addr.Addr())
	service.Spec.WithClusterIP(corev1.ClusterIPNone).WithSelector(labels).
		WithPorts(coreac.ServicePort().WithName("gate").WithProtocol(corev1.ProtocolTCP).WithPort(port))
	slice.WithPorts(discoveryac.EndpointPort().WithName("gate").WithProtocol(corev1.ProtocolTCP).WithPort(port))
	trusted := slices.Concat(cb.Standby.DodoCertificate, cb.Standby.Certificate)
	files := map[string][]byte{
		"tls.ca": trusted, "tls.crt": cb.Standby.Certificate, "tls.key": cb.Standby.Key,
		"routes.yaml": []byte(standbyRoutes), "page.html": cb.Standby.Page,
	}
	// Traefik reads its files each time that it starts, so the pod needs no restart when they change.
	pod := coreac.PodTemplateSpec().WithLabels(labels).WithSpec(cb.standbyPod())
	gate = cb.byName(gate)
	key := cb.keyMiddleware()
	probe := cb.route(name, cb.standbyProbeHost(), key, traefikRef(kube.System, name), key)
	return append(probe.configs(controller), service, slice,
		coreac.Secret(name, kube.System.Name()).WithData(files),
		middleware(kube.System, name, middlewareSpec{ForwardAuth: &gate}),
		appsac.Deployment(name, kube.System.Name()).WithLabels(labels).WithSpec(appsac.DeploymentSpec().
			WithSelector(metaac.LabelSelector().WithMatchLabels(labels)).WithTemplate(pod)))
}

func (cb Callback) standbyPod() *coreac.PodSpecApplyConfiguration {
	files := coreac.VolumeMount().WithName("files").WithMountPath("/files")
	gate := smallContainer("gate", traefikImage).WithCommand("sh", "-c", standbyScript).
		WithVolumeMounts(files, coreac.VolumeMount().WithName("state").WithMountPath("/state")).
		WithEnv(coreac.EnvVar().WithName("ADDRESS").WithValue(cb.Addr.Addr().String()),
			coreac.EnvVar().WithName("PORT").WithValue(strconv.Itoa(int(cb.Addr.Port()))))
	page := smallContainer("page", kube.HelperImage).WithVolumeMounts(files).
		WithCommand("httpd", "-f", "-p", standbyPageAddress, "-h", "/files")
	anyPort := coreac.Sysctl().WithName("net.ipv4.ip_unprivileged_port_start").WithValue("0")
	secret := coreac.SecretVolumeSource().WithSecretName(standbyName(cb.Server))
	return coreac.PodSpec().WithAutomountServiceAccountToken(false).WithTerminationGracePeriodSeconds(1).
		WithSecurityContext(coreac.PodSecurityContext().WithSysctls(anyPort)).
		WithVolumes(coreac.Volume().WithName("files").WithSecret(secret),
			coreac.Volume().WithName("state").WithEmptyDir(coreac.EmptyDirVolumeSource())).
		WithContainers(gate, page)
}

// ReachesGateByName reports whether Traefik gets to dodo at GateHost. One that does not use the cluster's DNS cannot.
func (c *Client) ReachesGateByName(ctx context.Context) bool {
	isDodo := func(a answer) bool { return a.probed != "" }
	return c.poll(ctx, callbackTimeout, c.Callback().standbyProbeHost(), store.ProbePath, isDodo)
}
