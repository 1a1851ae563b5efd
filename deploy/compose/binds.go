package compose

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"
	corev1 "k8s.io/api/core/v1"

	"dodo/store/util/folder"
	"dodo/store/util/text"
)

// What Docker would keep on its host is in two volumes, laid out as it was there. Mounts that overlap thus still do.
const (
	// folderClaim stands for the folder of the compose file, and hostClaim for the rest of the machine.
	folderClaim = "folder"
	hostClaim   = "host"
)

var (
	// givenByRuntime are what every container has of its own, and machineFolders what only a machine has.
	givenByRuntime = strings.Fields(`/etc/localtime /etc/timezone /etc/TZ /usr/share/zoneinfo /etc/ssl/certs
		/etc/machine-id /etc/resolv.conf /etc/hosts /dev/random /dev/urandom /dev/null /dev/shm`)
	machineFolders = strings.Fields(`/proc /sys /dev /run /var/run /boot /bin /sbin /lib /usr/bin /usr/lib /usr/src
		/var/lib/docker /var/log /etc/passwd /etc/group /etc/os-release`)
	machineTops = strings.Fields("/ /etc /usr /var /home")

	// settingsFile is a name that is surely a file's, and dataFile one that a program writes itself.
	settingsFile = regexp.MustCompile(`(?i)(^Caddyfile|[^/]\.(conf|cnf|cfg|ini|json|jsonc|ya?ml|toml|xml|sh|sql|` +
		`js|php|py|rb|txt|pem|crt|key|properties|html|template)|\.env)$`)
	dataFile = regexp.MustCompile(`(?i)[^/]\.(db|sqlite3?|log)$`)
)

// preparedFolder is one in a volume, which must be there before the service starts.
type preparedFolder struct {
	volume, path string
	// files, if it is set, is the folder of the bundle that it gets for the sake of the path that is mounted.
	files, mounted string
}

func (t *translation) addBind(s *service, dir string, m mount) {
	source := path.Clean(m.Source)
	for _, host := range sortedKeys(t.SharedFolders) {
		if rest, ok := strings.CutPrefix(source+"/", host+"/"); ok {
			s.addShared(Mount{Volume: t.SharedFolders[host], Folder: strings.TrimSuffix(rest, "/"), Path: m.Target,
				ReadOnly: m.ReadOnly})
			return
		}
	}
	within := path.Join(dir, source)
	switch {
	case path.Ext(source) == ".sock" && path.IsAbs(source):
		t.refuse(s, "it mounts "+source+": "+noDocker, onItsOwn, m.keys...)
	case isBelowAny(source, givenByRuntime...):
		t.note(s, source+" is not mounted, as the container has its own; set the time zone with TZ", m.keys...)
	case isBelowAny(source, machineFolders...) || slices.Contains(machineTops, source):
		t.refuse(s, "it mounts "+source+", and a service sees nothing of its machine", onItsOwn, m.keys...)
	case !path.IsAbs(source) && !strings.HasPrefix(source, "~") && fs.ValidPath(within):
		t.addFromFolder(s, within, m)
	default:
		t.addKept(s, hostClaim, pathOnHost(source, within), m, nil)
	}
}

// pathOnHost is that of a source in the volume for the host. within is the same from the app's folder.
func pathOnHost(source, within string) string {
	if path.IsAbs(source) || strings.HasPrefix(source, "~") {
		return strings.TrimPrefix(source, "/")
	}
	return strings.TrimSuffix(strings.ReplaceAll(within+"/", "../", "up/"), "/")
}

// addFromFolder mounts a path of the app's folder. What was sent, and what no service can write to, is a mere copy.
func (t *translation) addFromFolder(s *service, name string, m mount) {
	t.fillTemplates(name)
	files := t.Files.Below(name)
	// These only keep a folder in git.
	maps.DeleteFunc(files, func(name string, _ folder.File) bool {
		return slices.Contains([]string{".gitkeep", ".keep", ".gitignore"}, path.Base(name))
	})
	file, isFile := t.Files[name]
	if isFile {
		files = folder.Files{".": file}
	}
	isInline := strings.Contains("/"+name, "/"+inlineDir)
	if len(files) == 0 || !isInline && !file.Executable && t.isWritten(name) {
		t.addKept(s, folderClaim, name, m, files)
		return
	}
	s.addBundled(m.Target, m.ReadOnly, files)
	if isInline {
		name = "its content"
	}
	s.describe("has a copy of %s at %s", name, m.Target)
}

// isWritten reports whether any service can write to a path of the app's folder, or below it.
func (t *translation) isWritten(name string) bool {
	for _, s := range t.services {
		for _, m := range s.Volumes {
			other := path.Join(s.file.dir, m.Source)
			overlaps := other == "." || name == "." || isBelowAny(name, other) || isBelowAny(other, name)
			if m.Type == types.VolumeTypeBind && !m.ReadOnly && !path.IsAbs(m.Source) && overlaps {
				return true
			}
		}
	}
	return false
}

// addKept mounts a path of one of the two volumes. files go there at the start, and again when they have changed.
func (t *translation) addKept(s *service, claimName, name string, m mount, files folder.Files) {
	if len(files) == 0 && dataFile.MatchString(name) && dataFile.MatchString(m.Target) {
		files = folder.Files{".": {}}
	}
	if len(files) == 0 && settingsFile.MatchString(path.Base(name)) && settingsFile.MatchString(path.Base(m.Target)) {
		hint := sendFolder
		if claimName == hostClaim {
			hint = "put it beside the compose file, mount it as ./" + path.Base(name) + ", and " + sendFolder
		}
		t.refuse(s, "the file "+text.Shorten(m.Source, 100)+" is not in the app's folder", hint, m.keys...)
		return
	}
	prepared := preparedFolder{volume: t.useClaim(s, claimName, "the mounted folders"), path: name, mounted: name}
	if file, isFile := files["."]; isFile {
		prepared.path, files = path.Dir(name), folder.Files{path.Base(name): file}
	}
	if len(files) > 0 {
		prepared.files = s.addToBundle(files)
	}
	s.folders = append(s.folders, prepared)
	mount := corev1.VolumeMount{Name: prepared.volume, MountPath: m.Target, ReadOnly: m.ReadOnly}
	if name != "." {
		mount.SubPath = name
	}
	t.addClaimMount(s, claimName, mount, false)
	if claimName == hostClaim {
		t.note(s, fmt.Sprintf("%s starts empty; copy files to dodo:ENV/%s/%s with rsync, or use --mount VOLUME:%s",
			m.Source, t.App, path.Join(claimName, name), m.Target), m.keys...)
	}
}

// addToBundle returns the path that a file, whose name is ".", or a folder has there.
func (s *service) addToBundle(files folder.Files) string {
	at := strconv.Itoa(len(s.bundle))
	for name, file := range files {
		s.bundle[path.Join(at, name)] = file
	}
	return at
}

// addBundled mounts a copy, which lasts as long as its pod.
func (s *service) addBundled(target string, readOnly bool, files folder.Files) {
	s.mounts = append(s.mounts, corev1.VolumeMount{
		Name: scratchVolume, MountPath: target, SubPath: "files/" + s.addToBundle(files), ReadOnly: readOnly,
	})
}

var templateVariable = regexp.MustCompile(`\{\{(\w+)\}\}`)

// fillTemplates does for a Runtipi app what that does: NAME.template in its data becomes NAME, with {{VARIABLES}}.
func (t *translation) fillTemplates(below string) {
	if t.Provided["APP_DATA_DIR"] == "" {
		return
	}
	for _, name := range t.Files.Names() {
		filled, isTemplate := strings.CutSuffix(name, ".template")
		if file := t.Files[name]; isTemplate && isBelowAny(filled, below) && !t.Files.Has(filled) {
			file.Data = templateVariable.ReplaceAllFunc(file.Data, func(found []byte) []byte {
				value, _ := t.lookup(string(bytes.Trim(found, "{}")))
				return []byte(value)
			})
			t.Files[filled] = file
		}
	}
}

// declaredFile is one of the configs or secrets at the top of a file.
type declaredFile struct {
	types.FileObjectConfig
	dir string
}

func (t *translation) addDeclaredFiles(s *service) {
	add := func(key, dir string, declared map[string]declaredFile, use types.FileReferenceConfig) {
		target := cmp.Or(use.Target, use.Source)
		if !path.IsAbs(target) {
			target = path.Join(dir, target)
		}
		file := t.contentOf(s, declared, use.Source, key)
		file.Executable = file.Executable || use.Mode != nil && *use.Mode&0o111 != 0
		if use.UID+use.GID != "" {
			t.noEffect[key+": uid and gid"] = true
		}
		if !s.isMounted(target) {
			s.addBundled(target, true, folder.Files{".": file})
			s.describe("has %s of its %s at %s", use.Source, key, target)
		}
	}
	for _, config := range s.Configs {
		add("configs", "/", t.configs, types.FileReferenceConfig(config))
	}
	for _, secret := range s.Secrets {
		add("secrets", "/run/secrets", t.secrets, types.FileReferenceConfig(secret))
	}
}

func (t *translation) contentOf(s *service, declared map[string]declaredFile, name string, keys ...string) folder.File {
	d, isDeclared := declared[name]
	switch {
	case !isDeclared:
		t.refuse(s, name+" is not declared at the top of the file", "declare it there", keys...)
	case d.File != "":
		file, has := t.Files[path.Join(d.dir, d.File)]
		if !has || path.IsAbs(d.File) {
			t.refuse(s, "the file "+text.Shorten(d.File, 100)+" is not in the app's folder", sendFolder, keys...)
		}
		return file
	case d.Environment != "" || bool(d.External):
		variable := cmp.Or(d.Environment, name)
		value, isSet := t.lookup(variable)
		if !isSet {
			t.refuse(s, name+" has no value", fmt.Sprintf("give it with --secret %s=SECRET", variable), keys...)
		}
		return folder.File{Data: []byte(value)}
	}
	return folder.File{Data: []byte(d.Content)}
}
