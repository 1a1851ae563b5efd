package workload

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"dodo/deploy/kube"
)

// Addresses lists the HOST:PORT at which the other apps of a namespace reach an app's Services.
func (c *Client) Addresses(ctx context.Context, ns kube.Namespace, app string) (list []string, err error) {
	ofApp := metav1.ListOptions{LabelSelector: kube.AppLabel + "=" + app}
	services, err := c.conn.Admin.Core.Services(ns.Name()).List(ctx, ofApp)
	if err != nil {
		return nil, err
	}
	for _, service := range services.Items {
		if strings.HasPrefix(service.Name, kube.OwnPrefix) {
			continue
		}
		host := service.Name
		if name := service.Annotations[kube.ServiceAnnotation]; name != "" {
			host = name + "." + app // a service of a compose file
		}
		for _, port := range service.Spec.Ports {
			address := fmt.Sprintf("%s:%d", host, port.Port)
			if port.Protocol == corev1.ProtocolUDP {
				address += " (UDP)"
			}
			list = append(list, address)
		}
	}
	return list, nil
}
