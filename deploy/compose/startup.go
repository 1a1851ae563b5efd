package compose

import (
	"bytes"
	"cmp"
	"compress/gzip"
	_ "embed"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"dodo/deploy/kube"
	"dodo/deploy/object"
	"dodo/store/util/text"
)

// Before a service starts, small containers do what Docker does itself. A change to their scripts reaches an app with
// its next change.
var (
	//go:embed scripts/lookup.sh
	lookupScript string
	//go:embed scripts/prepare.sh
	prepareScript string
	//go:embed scripts/fill.sh
	fillScript string
	//go:embed scripts/names.sh
	namesScript string
)

const (
	idleScript = "trap exit TERM; sleep 2147483647 & wait"

	// scratchVolume is where those containers leave things for the service's own.
	scratchVolume = kube.OwnPrefix + "scratch"
	scratchDir    = "/.dodo"
	volumesDir    = "/.dodo-volumes/"

	// maxBundle leaves room in Helm's record of a release, which holds 1 MiB.
	maxBundle = 500 << 10
)

// helper runs a script of dodo's as root, with some words as its arguments.
func helper(name, script string, args ...string) corev1.Container {
	return corev1.Container{
		Name: kube.OwnPrefix + name, Image: kube.StaticHelperImage,
		Command: literal([]string{"sh", "-c", script, "sh"}), Args: literal(args),
		SecurityContext: &corev1.SecurityContext{RunAsUser: new(int64(0)), RunAsGroup: new(int64(0))},
		VolumeMounts:    []corev1.VolumeMount{{Name: scratchVolume, MountPath: scratchDir}},
		Resources: corev1.ResourceRequirements{
			Requests: leastRequests, Limits: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("32Mi")},
		},
	}
}

func (t *translation) addStartup(s *service, pod *corev1.PodSpec, main *corev1.Container) {
	s.addVolume(scratchVolume, corev1.VolumeSource{EmptyDir: new(corev1.EmptyDirVolumeSource)})
	names := t.otherNames(s)
	env := []corev1.EnvVar{{Name: "APP", Value: t.App}, {Name: "NAMES", Value: strings.Join(names, " ")}}

	prepare := helper("prepare", lookupScript+prepareScript, s.folderArgs()...)
	prepare.Env = append(slices.Clone(env),
		corev1.EnvVar{
			Name: "OWNER", Value: ownerOf(main)}, corev1.EnvVar{Name: kube.AwaitVariable, Value: t.awaited(s)})
	for _, f := range s.folders {
		mountWhole(&prepare, f.volume)
	}
	if len(s.bundle) > 0 {
		prepare.VolumeMounts = append(prepare.VolumeMounts, corev1.VolumeMount{
			Name: t.addBundle(s), MountPath: "/bundle",
		})
	}
	pod.InitContainers = []corev1.Container{prepare}
	if len(s.filled) > 0 {
		pod.InitContainers = append(pod.InitContainers, s.filler(main))
	}

	own := []string{"resolv.conf"}
	if len(names) > 0 {
		keeper := helper("names", lookupScript+namesScript)
		keeper.Env, keeper.RestartPolicy = env, new(corev1.ContainerRestartPolicyAlways)
		pod.InitContainers, own = append(pod.InitContainers, keeper), append(own, "hosts")
	}
	for _, name := range own {
		if !s.isMounted("/etc/" + name) {
			s.mounts = append(s.mounts, corev1.VolumeMount{
				Name: scratchVolume, MountPath: "/etc/" + name, SubPath: name,
			})
		}
	}
	// A folder is mounted before what is mounted within it.
	slices.SortStableFunc(s.mounts, func(a, b corev1.VolumeMount) int { return len(a.MountPath) - len(b.MountPath) })
	pod.Volumes, main.VolumeMounts = s.volumes, s.mounts
}

func mountWhole(c *corev1.Container, volume string) {
	if !slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume }) {
		c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: volume, MountPath: volumesDir + volume})
	}
}

// ownerOf is that of the files which dodo makes for a container: its user, or else the first user of a usual machine.
func ownerOf(c *corev1.Container) string {
	uid := *cmp.Or(c.SecurityContext.RunAsUser, new(int64(1000)))
	return fmt.Sprint(uid, ":", *cmp.Or(c.SecurityContext.RunAsGroup, &uid))
}

func (s *service) folderArgs() (args []string) {
	for _, f := range s.folders {
		args = append(args, volumesDir+f.volume, f.path, f.files, object.Digest([]byte(f.mounted)))
	}
	return args
}

// awaited returns HOST=NAME for each service that one waits for. It may start once DNS has the same for both.
func (t *translation) awaited(s *service) string {
	var pairs []string
	for _, name := range sortedKeys(s.DependsOn) {
		needed, condition := t.services[name], s.DependsOn[name].Condition
		signal, until := t.readyName(needed), "is ready"
		switch {
		case needed.replicas() == 0:
			continue
		case t.runsOnce(needed):
			until = "has run"
		// Its check may need this very service.
		case condition == types.ServiceConditionStarted && (t.check(needed) != nil || needed.probed != 0):
			signal, until = needed.label+"."+t.App, "is there"
		}
		pairs = append(pairs, needed.label+"="+signal)
		s.describe("starts when %s %s", name, until)
	}
	return strings.Join(pairs, " ")
}

// addBundle returns the volume that has the service's files, packed.
func (t *translation) addBundle(s *service) string {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	_ = s.bundle.WriteTar(zipped, "") // memory takes every write
	_ = zipped.Close()
	t.bundled += packed.Len()
	if t.bundled > maxBundle {
		t.refuse(s, "the files that the services mount from the app's folder "+
			"pack to more than the limit of "+text.Size(maxBundle),
			"leave the large ones out, and copy them to "+path.Join("dodo:ENV", t.App,
				folderClaim)+" with rsync; or build them into an image", "volumes")
	}
	name := s.workload + ".files"
	s.addSecret(name, map[string][]byte{"files.tgz": packed.Bytes()})
	return s.addVolume(kube.OwnPrefix+"files", corev1.VolumeSource{
		Secret: &corev1.SecretVolumeSource{SecretName: name},
	})
}

// filler copies from the service's own image, which may have no shell, so it runs a copy of busybox.
func (s *service) filler(main *corev1.Container) corev1.Container {
	fill := helper("fill", fillScript)
	for _, m := range s.filled {
		fill.Args = append(fill.Args, literal([]string{volumesDir + m.Name, m.MountPath})...)
		mountWhole(&fill, m.Name)
	}
	fill.Image, fill.ImagePullPolicy, fill.Command[0] = main.Image, main.ImagePullPolicy, scratchDir+"/bin/sh"
	fill.Resources.Limits[corev1.ResourceMemory] = resource.MustParse("128Mi")
	return fill
}
