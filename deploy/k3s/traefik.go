package k3s

import (
	"context"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"dodo/deploy/object"
)

// These flags make a Traefik behave as the one in dodo's catalogue does.
const (
	readTimeoutFlag  = "--entryPoints.websecure.transport.respondingTimeouts.readTimeout=1h"
	strictPrefixFlag = "--providers.kubernetesIngress.strictPrefixMatching=true"
	throttleFlag     = "--providers.providersThrottleDuration=50ms"
	trustFlag        = "--entryPoints.websecure.proxyProtocol.trustedIPs"
)

// TrustFlag has a Traefik take the word of some proxies for who its visitors are.
func TrustFlag(proxies string) string { return trustFlag + "=" + proxies }

// nameLabel is traefik on its pods. Its other objects need not have it.
const nameLabel = "app.kubernetes.io/name"

// strictPrefixSince is the first Traefik with that flag. An older one would not start with it.
var strictPrefixSince = version.MustParseGeneric("3.5")

// Gaps are where a Traefik that dodo did not install has defaults that harm apps. A flag that its operator has set to
// any value is no gap.
type Gaps struct {
	// CutsUploads means that a request has a minute to arrive.
	CutsUploads bool
	// LoosePaths means that /app matches /apple. With TooOld, no setting changes that.
	LoosePaths, TooOld bool
	// HidesVisitors means that all come from one address.
	HidesVisitors bool
	// SharesAddress means that it cannot both see them and share its address, as MetalLB is asked to have it do.
	SharesAddress bool
	// slow means that a new route takes two seconds. That alone is not worth a restart.
	slow bool
	// trustsProxy means that a load balancer in front tells it who the visitors are.
	trustsProxy bool
	// proxies, if there are any, are to be trusted so.
	proxies string
}

// Settable reports whether settings would close any gap.
func (g Gaps) Settable() bool { return g.CutsUploads || g.LoosePaths && !g.TooOld || g.HidesVisitors }

func (g Gaps) flags() (flags []string) {
	if g.CutsUploads {
		flags = append(flags, readTimeoutFlag)
	}
	if g.LoosePaths && !g.TooOld {
		flags = append(flags, strictPrefixFlag)
	}
	return flags
}

// Values are those of Traefik's chart that close the gaps, on one line.
func (g Gaps) Values() string {
	var values []string
	if flags := g.flags(); len(flags) > 0 {
		values = append(values, "additionalArguments: ["+strings.Join(flags, ", ")+"]")
	}
	if g.HidesVisitors {
		values = append(values, "service: {spec: {externalTrafficPolicy: Local}}")
	}
	return strings.Join(values, " and ")
}

// TraefikGaps looks at the Traefik in a namespace, as it is meant to run now.
func (c *Client) TraefikGaps(ctx context.Context, namespace string) (gaps Gaps, err error) {
	for _, kind := range []string{"daemonsets", "deployments"} {
		list, err := c.conn.Admin.Dynamic.Resource(appsv1.SchemeGroupVersion.WithResource(kind)).Namespace(namespace).
			List(ctx, metav1.ListOptions{})
		if err != nil {
			return gaps, err
		}
		for _, workload := range list.Items {
			pod, err := object.As[corev1.PodTemplateSpec](object.MapAt(workload.Object, "spec", "template"))
			if err != nil {
				return gaps, err
			}
			if pod.Labels[nameLabel] == "traefik" {
				gaps = gapsOf(pod.Spec.Containers[0])
			}
		}
	}
	services, err := c.conn.Admin.Core.Services(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return gaps, err
	}
	for _, service := range services.Items {
		if service.Spec.Selector[nameLabel] == "traefik" {
			gaps.readService(service)
		}
	}
	return gaps, nil
}

func (g *Gaps) readService(service corev1.Service) {
	policy := service.Spec.ExternalTrafficPolicy
	switch {
	case sharesAddress(service):
		g.SharesAddress = !g.trustsProxy || policy == corev1.ServiceExternalTrafficPolicyLocal
	case policy == corev1.ServiceExternalTrafficPolicyCluster && !g.trustsProxy:
		g.HidesVisitors = true
	}
}

func gapsOf(traefik corev1.Container) Gaps {
	// Without this flag, its settings are in a file or in variables, and cannot be told.
	if !hasFlag(traefik.Args, "--entryPoints.websecure.address") {
		return Gaps{}
	}
	gaps := Gaps{
		CutsUploads: !hasFlag(traefik.Args, readTimeoutFlag),
		LoosePaths:  !hasFlag(traefik.Args, strictPrefixFlag),
		slow:        !hasFlag(traefik.Args, throttleFlag),
		trustsProxy: hasFlag(traefik.Args, trustFlag) ||
			hasFlag(traefik.Args, "--entryPoints.websecure.proxyProtocol.insecure"),
	}
	image, _, _ := strings.Cut(traefik.Image, "@")
	release, err := version.ParseGeneric(image[strings.LastIndex(image, ":")+1:])
	gaps.TooOld = gaps.LoosePaths && (err != nil || !release.AtLeast(strictPrefixSince))
	return gaps
}

// hasFlag ignores the flag's value and, as Traefik does, its case.
func hasFlag(args []string, flag string) bool {
	want, _, _ := strings.Cut(flag, "=")
	return slices.ContainsFunc(args, func(arg string) bool {
		name, _, _ := strings.Cut(arg, "=")
		return strings.EqualFold(name, want)
	})
}
