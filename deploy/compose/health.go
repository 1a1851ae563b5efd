package compose

import (
	"cmp"
	"time"

	"github.com/compose-spec/compose-go/v2/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const (
	// These are Docker's defaults.
	checkInterval = 30 * time.Second
	checkRetries  = 3
	// leastStart is how long any service may take to pass its check. Docker would never restart it for that.
	leastStart = 30 * time.Minute
)

// check returns the command of a service's health check, if it has one. Its image's own counts only if the file asks
// for it, as many files run images whose check cannot pass with their settings.
func (t *translation) check(s *service) []string {
	own := cmp.Or(s.HealthCheck, new(types.HealthCheckConfig))
	test, isAsked := []string(own.Test), s.HealthCheck != nil
	for _, other := range t.services {
		isAsked = isAsked || other.DependsOn[s.Name].Condition == types.ServiceConditionHealthy
	}
	if len(test) == 0 && isAsked {
		test = s.image.Config.Check
	}
	switch {
	case own.Disable || len(test) < 2:
		return nil
	case test[0] == "CMD-SHELL":
		return append([]string{"/bin/sh", "-c"}, test[1:]...)
	case test[0] != "CMD":
		t.refuse(s, "a test that is a list starts with CMD, CMD-SHELL or NONE", "put CMD first", "healthcheck", "test")
	}
	return test[1:]
}

func seconds(given *types.Duration, fallback time.Duration) int32 {
	if given != nil && *given > 0 {
		fallback = time.Duration(*given)
	}
	return int32(min(max(fallback, time.Second), 24*time.Hour).Seconds())
}

// setChecks has a service count as ready once it is healthy. As under Docker, it is not restarted if it falls ill.
func (t *translation) setChecks(s *service, c *corev1.Container) {
	own := cmp.Or(s.HealthCheck, new(types.HealthCheckConfig))
	ready := corev1.Probe{
		PeriodSeconds: seconds(own.Interval, checkInterval), TimeoutSeconds: seconds(own.Timeout, checkInterval),
		FailureThreshold: int32(min(max(*cmp.Or(own.Retries, new(uint64(checkRetries))), 1), 1000)),
	}
	switch command := t.check(s); {
	case command != nil:
		ready.Exec = &corev1.ExecAction{Command: literal(command)}
		s.describe("is ready when its health check passes")
	case s.probed != 0:
		ready.TCPSocket, ready.PeriodSeconds = &corev1.TCPSocketAction{Port: intstr.FromInt32(s.probed)}, 5
		s.describe("is ready when port %d is open", s.probed)
	default:
		return
	}
	start := ready
	start.PeriodSeconds = min(seconds(own.StartInterval, time.Second), ready.PeriodSeconds)
	allowed := seconds(own.StartPeriod, time.Second) + ready.FailureThreshold*ready.PeriodSeconds
	start.FailureThreshold = max(allowed, int32(leastStart.Seconds())) / start.PeriodSeconds
	c.StartupProbe, c.ReadinessProbe = &start, &ready
}
