package builder

import (
	_ "embed"
	"fmt"
	"strings"

	"dodo/deploy/kube"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	batchac "k8s.io/client-go/applyconfigurations/batch/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
)

const (
	image             = "moby/buildkit:v0.35.1-rootless"
	builderContainer  = "buildkit"
	watchdogContainer = "watchdog"
	// The image has that user, who keeps BuildKit's cache in that folder.
	user     = 1000
	cacheDir = "/home/user/.local/share/buildkit"
	// diskFull is the watchdog's exit code for a cache that is over its limit.
	diskFull = 3
)

//go:embed watchdog.sh
var watchdogScript string

func bytesOf(n int64) resource.Quantity { return *resource.NewQuantity(n, resource.BinarySI) }

func cacheClaim(spec Spec, size size) *coreac.PersistentVolumeClaimApplyConfiguration {
	room := coreac.VolumeResourceRequirements().WithRequests(corev1.ResourceList{
		corev1.ResourceStorage: bytesOf(size.disk),
	})
	return coreac.PersistentVolumeClaim(spec.Name, spec.Env.ForBuilds().Name()).
		WithSpec(coreac.PersistentVolumeClaimSpec().WithAccessModes(corev1.ReadWriteOnce).WithResources(room))
}

// job has Kubernetes clear a builder away once it has ended, whether or not dodo runs then.
func job(name string, spec Spec, size size) *batchac.JobApplyConfiguration {
	const timeToReadItsEnd, longestLife = 10, 24 * 60 * 60
	pod := coreac.PodSpec().WithRestartPolicy(corev1.RestartPolicyNever).WithShareProcessNamespace(true).
		WithAutomountServiceAccountToken(false).WithEnableServiceLinks(false).WithTerminationGracePeriodSeconds(1).
		WithSecurityContext(coreac.PodSecurityContext().
			WithFSGroup(user).WithFSGroupChangePolicy(corev1.FSGroupChangeOnRootMismatch)).
		WithVolumes(coreac.Volume().WithName("cache").
			WithPersistentVolumeClaim(coreac.PersistentVolumeClaimVolumeSource().WithClaimName(spec.Name))).
		WithContainers(buildKit(spec, size), watchdog(size))
	return batchac.Job(name, spec.Env.ForBuilds().Name()).WithSpec(batchac.JobSpec().
		WithBackoffLimit(0).WithTTLSecondsAfterFinished(timeToReadItsEnd).WithActiveDeadlineSeconds(longestLife).
		WithTemplate(coreac.PodTemplateSpec().WithSpec(pod)))
}

func buildKit(spec Spec, size size) *coreac.ContainerApplyConfiguration {
	// It makes a user namespace and mounts in it, which the default profiles forbid. Only newuidmap and newgidmap gain
	// a capability.
	rootless := coreac.SecurityContext().WithRunAsUser(user).WithRunAsGroup(user).
		WithSeccompProfile(coreac.SeccompProfile().WithType(corev1.SeccompProfileTypeUnconfined)).
		WithAppArmorProfile(coreac.AppArmorProfile().WithType(corev1.AppArmorProfileTypeUnconfined)).
		WithCapabilities(coreac.Capabilities().WithDrop("ALL").WithAdd("SETUID", "SETGID"))
	// The cache is trimmed to a third of the limit, which leaves room for the next build.
	keep := fmt.Sprintf("--oci-worker-gc-keepstorage=%d,0,%[1]d", size.disk/3/1e6)
	return coreac.Container().WithName(builderContainer).WithImage(image).
		WithArgs("--oci-worker-no-process-sandbox", keep).
		WithTerminationMessagePolicy(corev1.TerminationMessageFallbackToLogsOnError).
		WithVolumeMounts(coreac.VolumeMount().WithName("cache").WithMountPath(cacheDir)).
		WithResources(coreac.ResourceRequirements().
			WithRequests(corev1.ResourceList{
				corev1.ResourceCPU:              resource.MustParse("1m"),
				corev1.ResourceMemory:           bytesOf(min(size.memory, leastMemory)),
				corev1.ResourceEphemeralStorage: resource.MustParse("1Mi"),
			}).
			WithLimits(corev1.ResourceList{
				corev1.ResourceCPU:              resource.MustParse(spec.Quota.CPU),
				corev1.ResourceMemory:           bytesOf(size.memory),
				corev1.ResourceEphemeralStorage: resource.MustParse("1Gi"),
			})).
		WithSecurityContext(rootless)
}

func watchdog(size size) *coreac.ContainerApplyConfiguration {
	return coreac.Container().WithName(watchdogContainer).WithImage(kube.HelperImage).
		WithCommand("sh", "-c", strings.ReplaceAll(watchdogScript, "$", "$$"), "sh", fmt.Sprint(size.disk>>10)).
		WithVolumeMounts(coreac.VolumeMount().WithName("cache").WithMountPath("/cache").WithReadOnly(true)).
		WithResources(coreac.ResourceRequirements().
			WithRequests(corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("4Mi")}).
			WithLimits(corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("128Mi")})).
		WithSecurityContext(coreac.SecurityContext().WithAllowPrivilegeEscalation(false).
			WithSeccompProfile(coreac.SeccompProfile().WithType(corev1.SeccompProfileTypeRuntimeDefault)).
			WithCapabilities(coreac.Capabilities().WithDrop("ALL").WithAdd("KILL", "DAC_READ_SEARCH")))
}
