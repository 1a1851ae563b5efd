package compose

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"dodo/deploy/kube"
	"dodo/store/util/text"
)

const defaultVolumeSize = "5Gi"

// declaredVolume is one of those at the top of a file.
type declaredVolume struct {
	types.VolumeConfig
	file *source
}

// storage is what a service mounts.
type storage struct {
	volumes []corev1.Volume
	mounts  []corev1.VolumeMount
	// filled are the mounts that get what the image has at their paths, if they are empty.
	filled []corev1.VolumeMount
	// folders are made, or get files of the bundle, before the service starts.
	folders []preparedFolder
	// shared are the environment's volumes among them.
	shared    []string
	hasClaims bool
}

// companions are the labels of the pods with which it must share a node, as a volume is mounted on one at a time.
func (s storage) companions(app string) map[string]string {
	labels := map[string]string{}
	if s.hasClaims {
		labels[kube.VolumesLabel] = app
	}
	for _, name := range s.shared {
		labels[kube.SharesLabel+name] = "true"
	}
	return labels
}

func (s *storage) addVolume(name string, source corev1.VolumeSource) string {
	name = fitName(name)
	if !slices.ContainsFunc(s.volumes, func(v corev1.Volume) bool { return v.Name == name }) {
		s.volumes = append(s.volumes, corev1.Volume{Name: name, VolumeSource: source})
	}
	return name
}

func (s storage) isMounted(target string) bool {
	return slices.ContainsFunc(s.mounts, func(m corev1.VolumeMount) bool { return m.MountPath == target })
}

func claimSource(name string) corev1.VolumeSource {
	return corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}
}

// useClaim returns the name within a service's pod of one of the app's volumes, which it makes if it is new.
func (t *translation) useClaim(s *service, name, origin string) string {
	t.claims[name] = cmp.Or(t.claims[name], origin)
	if have := t.claims[name]; have != origin || name == "" {
		t.refuse(s, fmt.Sprintf("%s and %s would be the same volume", have, origin), "rename one", "volumes")
	}
	s.hasClaims = true
	return s.addVolume("volume-"+name, claimSource(t.App+"--"+name))
}

func (t *translation) claimObjects() (objects []any) {
	for _, name := range sortedKeys(t.claims) {
		size := t.amount(cmp.Or(t.settings.Volumes[name].Size, defaultVolumeSize), "volumes."+name+".size")
		made := &corev1.PersistentVolumeClaim{
			TypeMeta: core("PersistentVolumeClaim"), ObjectMeta: metav1.ObjectMeta{Name: t.App + "--" + name},
			Spec: corev1.PersistentVolumeClaimSpec{
				AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
				Resources: corev1.VolumeResourceRequirements{
					Requests: corev1.ResourceList{corev1.ResourceStorage: size},
				},
			},
		}
		objects = append(objects, made)
	}
	return objects
}

// mount is one line of a service's volumes.
type mount struct {
	types.ServiceVolumeConfig
	// keys lead to it within its service.
	keys []string
}

func (t *translation) readMounts(s *service) {
	t.addMountsOf(s, s, false)
	for i, from := range s.VolumesFrom {
		name, mode, _ := strings.Cut(from, ":")
		if t.services[name] == nil {
			t.refuse(s, "the app has no service "+name, "list the volumes themselves", "volumes_from", strconv.Itoa(i))
			continue
		}
		t.addMountsOf(s, t.services[name], mode == "ro")
		t.addImageVolumes(s, t.services[name], mode == "ro")
	}
	for _, typed := range s.Tmpfs {
		target, _, _ := strings.Cut(typed, ":")
		s.addMemory(path.Clean("/"+target), 0)
	}
	if s.ShmSize > 0 {
		s.addMemory("/dev/shm", int64(s.ShmSize))
	}
	t.addDeclaredFiles(s)
	t.addImageVolumes(s, s, false)
}

func (t *translation) addImageVolumes(s, owner *service, readOnly bool) {
	for _, target := range imageVolumes(owner) {
		if !s.isMounted(target) {
			t.addAnonymous(s, owner, types.ServiceVolumeConfig{Target: target, ReadOnly: readOnly})
		}
	}
}

// addMountsOf gives a service the volumes that it, or another, lists.
func (t *translation) addMountsOf(s, owner *service, readOnly bool) {
	for i, config := range owner.Volumes {
		m := mount{config, []string{"volumes", strconv.Itoa(i)}}
		m.Target, m.ReadOnly = path.Clean("/"+m.Target), m.ReadOnly || readOnly
		replacement := slices.IndexFunc(t.Mounts, func(given Mount) bool { return given.Path == m.Target })
		switch {
		case s.isMounted(m.Target):
		case m.Target == "/" || strings.Contains(m.Target, ":"):
			t.refuse(s, "nothing can be mounted at "+text.Shorten(m.Target, 100), "name a folder", m.keys...)
		case replacement >= 0:
			s.addShared(t.Mounts[replacement])
		case m.Type == types.VolumeTypeBind:
			t.addBind(s, owner.file.dir, m)
		case m.Type == types.VolumeTypeTmpfs:
			s.addMemory(m.Target, int64(cmp.Or(m.Tmpfs, new(types.ServiceVolumeTmpfs)).Size))
		case m.Type != types.VolumeTypeVolume:
			t.refuse(s, "dodo has no mounts of the type "+m.Type, "use a volume", m.keys...)
		case m.Source == "":
			t.addAnonymous(s, owner, m.ServiceVolumeConfig)
		default:
			t.addNamed(s, m)
		}
	}
}

func (t *translation) addNamed(s *service, m mount) {
	declared, options := t.volumes[m.Source], cmp.Or(m.Volume, new(types.ServiceVolumeVolume))
	subpath := strings.TrimPrefix(path.Clean("/"+options.Subpath), "/")
	if declared.External {
		name := text.Label(cmp.Or(declared.Name, m.Source))
		s.addShared(Mount{Volume: name, Folder: subpath, Path: m.Target, ReadOnly: m.ReadOnly})
		return
	}
	isOnHost := slices.Contains([]string{"", "none", "bind", "tmpfs"}, declared.DriverOpts["type"])
	if cmp.Or(declared.Driver, "local") != "local" || !isOnHost {
		t.refuseAt(declared.file, []string{"volumes", m.Source},
			"a volume comes from the cluster's storage, and from no other server or driver",
			"remove driver and driver_opts, or put a shared volume in its place with --mount VOLUME:"+m.Target)
	} else if len(declared.DriverOpts) > 0 {
		t.notef("%s: the volume %s is one of the cluster's, and starts empty",
			declared.file.place("volumes", m.Source), m.Source)
	}
	origin := m.Source
	// Two that are given one name are one volume.
	for _, key := range slices.Backward(sortedKeys(t.volumes)) {
		if other := t.volumes[key]; declared.Name != "" && other.Name == declared.Name {
			origin = key
		}
	}
	name := text.Label(origin)
	// Coolify declares a template's volumes itself, and takes a_b and a-b for one.
	if declared.file == nil {
		origin = name
	}
	t.addClaimMount(s, name, corev1.VolumeMount{
		Name: t.useClaim(s, name, origin), MountPath: m.Target, SubPath: subpath, ReadOnly: m.ReadOnly,
	}, !options.NoCopy && subpath == "")
}

func (t *translation) addAnonymous(s, owner *service, m types.ServiceVolumeConfig) {
	name := fitName(text.Label(owner.label + m.Target))
	volume := t.useClaim(s, name, owner.Name+"'s "+m.Target)
	t.addClaimMount(s, name, corev1.VolumeMount{Name: volume, MountPath: m.Target, ReadOnly: m.ReadOnly}, true)
}

func (t *translation) addClaimMount(s *service, name string, m corev1.VolumeMount, fill bool) {
	s.mounts = append(s.mounts, m)
	if fill {
		s.filled = append(s.filled, m)
	}
	s.describe("keeps %s in the volume %s", m.MountPath, path.Join(name, m.SubPath))
}

func (s *service) addShared(m Mount) {
	volume := s.addVolume("shared-"+m.Volume, claimSource(m.Volume))
	s.mounts = append(s.mounts, corev1.VolumeMount{
		Name: volume, MountPath: m.Path, SubPath: m.Folder, ReadOnly: m.ReadOnly,
	})
	s.folders = append(s.folders, preparedFolder{volume: volume, path: cmp.Or(m.Folder, ".")})
	s.shared = append(s.shared, m.Volume)
	s.describe("has the shared volume %s at %s", path.Join(m.Volume, m.Folder), m.Path)
}

// checkMountsUsed refuses a shared volume that would go nowhere.
func (t *translation) checkMountsUsed() {
	for _, m := range t.Mounts {
		isUsed := false
		for _, s := range t.services {
			isUsed = isUsed || s.isMounted(m.Path) && slices.Contains(s.shared, m.Volume)
		}
		if !isUsed {
			t.refuseSetting(fmt.Sprintf("no service of the compose file mounts anything at %s", m.Path),
				"--mount takes the place of one of the file's mounts, so give the path of one")
		}
	}
}

func (s *service) addMemory(target string, size int64) {
	if s.isMounted(target) {
		return
	}
	memory := &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}
	if size > 0 {
		memory.SizeLimit = resource.NewQuantity(size, resource.BinarySI)
	}
	volume := s.addVolume(fmt.Sprint("memory-", len(s.volumes)), corev1.VolumeSource{EmptyDir: memory})
	s.mounts = append(s.mounts, corev1.VolumeMount{Name: volume, MountPath: target})
}

// databaseFolders are the VOLUMEs of the images whose data matters most, for when their registry cannot be asked.
var databaseFolders = []struct {
	image  *regexp.Regexp
	folder string
}{
	{regexp.MustCompile(`^(docker\.io/)?(library/)?postgres:(9|1[0-7])\b`), "/var/lib/postgresql/data"},
	{regexp.MustCompile(`^(docker\.io/)?(library/)?postgres($|[:@])`), "/var/lib/postgresql"},
	{regexp.MustCompile(`^(docker\.io/)?(library/)?(mysql|mariadb)($|[:@])`), "/var/lib/mysql"},
	{regexp.MustCompile(`^(docker\.io/)?(library/)?mongo($|[:@])`), "/data/db"},
}

// imageVolumes are the folders that a service's image declares. Kubernetes would empty them at each start.
func imageVolumes(s *service) (folders []string) {
	for _, declared := range s.image.Config.Volumes {
		declared = path.Clean("/" + declared)
		if declared != "/" && !strings.Contains(declared, ":") && !isBelowAny(declared, "/tmp", "/run", "/var/run") {
			folders = append(folders, declared)
		}
	}
	if known := databaseFolder(s.Image); len(folders) == 0 && known != "" {
		return []string{known}
	}
	return folders
}

func databaseFolder(image string) string {
	for _, known := range databaseFolders {
		if known.image.MatchString(image) {
			return known.folder
		}
	}
	return ""
}

func isBelowAny(name string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(dir string) bool { return strings.HasPrefix(name+"/", dir+"/") })
}
