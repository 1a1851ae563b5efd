package tenancy

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	metaac "k8s.io/client-go/applyconfigurations/meta/v1"

	"dodo/deploy/apply"
	"dodo/deploy/kube"
	"dodo/deploy/object"
	"dodo/deploy/workload"
)

// probeTimeout covers fetching a small image, and the script's own waits.
const probeTimeout = 40 * time.Second

// probeScript gives the policy ten seconds to close the API server. It then asks for that Service's name.
const probeScript = `api=$KUBERNETES_SERVICE_HOST
case $api in *:*) api=[$api] ;; esac
end=$(expr $(date +%s) + 10)
while timeout 3 wget -q -O /dev/null "http://$api:443" 2>&1 | grep -qE 'HTTP/|reset|response'; do
  [ $(date +%s) -lt $end ] || { echo open; break; }
  sleep 0.2
done
domain=$(sed -n 's/^search [^ .]*\.\([^ ]*\).*/\1/p' /etc/resolv.conf)
timeout 8 nslookup -type=a "kubernetes.default.$domain" 2>&1 | grep -q '^Name:' && echo resolves
sed -n 's/^nameserver /resolver=/p' /etc/resolv.conf`

// Reach is what a pod under a tenant's network policy has found.
type Reach struct {
	// APIServer means that the policy is not enforced.
	APIServer bool
	Resolves  bool
	Resolver  string
}

// Probe runs a pod under a tenant's network policy, in dodo's own namespace, and removes both again.
func (c *Client) Probe(ctx context.Context) (reach Reach, err error) {
	name := kube.OwnPrefix + "probe-" + strings.ToLower(rand.Text()[:8])
	app := "dodo.probe" // no app's name has a dot
	nodes, err := c.conn.NodeAddresses(ctx)
	if err != nil {
		return reach, err
	}
	labels := map[string]string{"dodo/probe": name}
	policy := networkPolicy(kube.System, c.surroundings(nodes)).WithName(name)
	policy.Spec.WithPodSelector(metaac.LabelSelector().WithMatchLabels(labels))
	pod := coreac.Pod(name, kube.System.Name()).WithLabels(labels).WithSpec(probeSpec())
	objects, applier := object.FromConfigs(policy, pod), apply.AsAdmin(c.conn, kube.System, app)
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		for _, obj := range objects {
			err = errors.Join(err, applier.Delete(ctx, object.Identify(obj)))
		}
	}()

	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	note := "its pod has not started"
	waiter, err := workload.NewWaiter(ctx, c.conn, kube.System, app, func(latest string, _ bool) { note = latest })
	if err != nil {
		return reach, err
	}
	applied, err := applier.Apply(ctx, objects)
	if err != nil {
		return reach, err
	}
	if err := waiter.Until(ctx, applied, workload.IsFinished); err != nil {
		return reach, fmt.Errorf("%s (%w)", note, err)
	}
	log, err := c.conn.Admin.Core.Pods(kube.System.Name()).GetLogs(name, &corev1.PodLogOptions{}).DoRaw(ctx)
	return readReach(string(log)), err
}

func probeSpec() *coreac.PodSpecApplyConfiguration {
	return coreac.PodSpec().WithRestartPolicy(corev1.RestartPolicyNever).WithAutomountServiceAccountToken(false).
		WithTerminationGracePeriodSeconds(0).
		WithContainers(coreac.Container().WithName("probe").WithImage(kube.HelperImage).
			WithCommand("sh", "-c", probeScript))
}

func readReach(log string) (reach Reach) {
	for word := range strings.FieldsSeq(log) {
		reach.APIServer = reach.APIServer || word == "open"
		reach.Resolves = reach.Resolves || word == "resolves"
		if resolver, ok := strings.CutPrefix(word, "resolver="); ok && reach.Resolver == "" {
			reach.Resolver = resolver
		}
	}
	return reach
}
