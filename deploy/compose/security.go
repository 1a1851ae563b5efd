package compose

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"dodo/store/util/text"
)

var (
	// usualCapabilities are those that Pod Security's baseline allows.
	usualCapabilities = strings.Fields(`AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP
		SETGID SETPCAP SETUID SYS_CHROOT`)
	// tuningCapabilities only let a program lock its memory, raise its priority and its limits, or be debugged.
	tuningCapabilities = []string{"IPC_LOCK", "SYS_NICE", "SYS_RESOURCE", "SYS_PTRACE"}

	// safeSysctls are those that the baseline allows on every version of Kubernetes that dodo runs on.
	safeSysctls = strings.Fields(`kernel.shm_rmid_forced net.ipv4.ip_local_port_range net.ipv4.tcp_syncookies
		net.ipv4.ping_group_range net.ipv4.ip_local_reserved_ports ` + lowPorts)
	tuningSysctls = []string{"net.core.", "net.ipv4.tcp_", "net.ipv6.conf.all.disable_ipv6"}
)

// lowPorts is 0 under Docker, where any user may listen on port 80.
const lowPorts = "net.ipv4.ip_unprivileged_port_start"

func (t *translation) setSecurity(s *service, pod *corev1.PodSpec, c *corev1.Container) {
	security := &corev1.SecurityContext{Capabilities: t.capabilities(s)}
	security.RunAsUser, security.RunAsGroup = t.user(s)
	if s.ReadOnly {
		security.ReadOnlyRootFilesystem = new(true)
	}
	for i, option := range s.SecurityOpt {
		name, value, _ := strings.Cut(strings.Replace(option, "=", ":", 1), ":")
		switch name {
		case "no-new-privileges":
			security.AllowPrivilegeEscalation = new(value == "false")
		case "label":
			t.noEffect["security_opt: label"] = true
		default:
			t.refuse(s, "a service cannot change how the kernel confines it", onItsOwn, "security_opt", strconv.Itoa(i))
		}
	}
	c.SecurityContext = security
	pod.SecurityContext = &corev1.PodSecurityContext{Sysctls: t.sysctls(s)}
	for _, group := range s.GroupAdd {
		id, known := s.idOf(group)
		if !known {
			t.refuse(s, "Kubernetes takes a group only by its number", "write the number", "group_add")
		}
		pod.SecurityContext.SupplementalGroups = append(pod.SecurityContext.SupplementalGroups, id)
	}
}

func capabilityName(typed string) string { return strings.TrimPrefix(strings.ToUpper(typed), "CAP_") }

func (t *translation) capabilities(s *service) *corev1.Capabilities {
	list := new(corev1.Capabilities)
	for _, typed := range s.CapDrop {
		list.Drop = append(list.Drop, corev1.Capability(capabilityName(typed)))
	}
	for i, typed := range s.CapAdd {
		switch name := capabilityName(typed); {
		case slices.Contains(usualCapabilities, name):
			list.Add = append(list.Add, corev1.Capability(name))
		case slices.Contains(tuningCapabilities, name):
			t.note(s, "the capability "+name+" is left out; programs use it for speed or for debugging, "+
				"and as a rule run without it", "cap_add")
		default:
			t.refuse(s, "the capability "+text.Shorten(name, 40)+" reaches beyond the environment", onItsOwn,
				"cap_add", strconv.Itoa(i))
		}
	}
	if len(list.Add)+len(list.Drop) == 0 {
		return nil
	}
	return list
}

func (t *translation) sysctls(s *service) []corev1.Sysctl {
	list := []corev1.Sysctl{{Name: lowPorts, Value: cmp.Or(s.Sysctls[lowPorts], "0")}}
	for _, name := range sortedKeys(s.Sysctls) {
		switch {
		case name == lowPorts:
		case slices.Contains(safeSysctls, name):
			list = append(list, corev1.Sysctl{Name: name, Value: s.Sysctls[name]})
		case slices.ContainsFunc(tuningSysctls, func(start string) bool { return strings.HasPrefix(name, start) }):
			t.note(s, name+" is left as the cluster has it", "sysctls")
		default:
			t.refuse(s, "a service cannot set "+text.Shorten(name, 60), onItsOwn, "sysctls")
		}
	}
	return list
}

// user returns nil for what the image decides.
func (t *translation) user(s *service) (uid, gid *int64) {
	user, group, _ := strings.Cut(cmp.Or(s.settings.User, s.User), ":")
	number := func(name string) *int64 {
		id, known := s.idOf(name)
		if name == "" {
			return nil
		}
		if !known {
			t.refuse(s, fmt.Sprintf("Kubernetes takes a user only by number, and dodo does not know that of %q",
				text.Shorten(name, 40)),
				"find it with `docker run --rm --entrypoint id IMAGE NAME`, and give it with --set-string services."+
					s.Name+".user=UID:GID", "user")
		}
		return &id
	}
	return number(user), number(group)
}

// usualIDs are those of Docker's official images: in one on Debian, and in one on Alpine.
var usualIDs = map[string][2]int64{
	"root": {0, 0}, "nobody": {65534, 65534}, "nogroup": {65534, 65533}, "node": {1000, 1000},
	"www-data": {33, 82}, "postgres": {999, 70}, "mysql": {999, 999}, "redis": {999, 999},
}

func (s *service) idOf(name string) (id int64, known bool) {
	if id, err := strconv.ParseInt(name, 10, 32); err == nil {
		return id, id >= 0
	}
	ids, known := usualIDs[name]
	if strings.Contains(s.Image, "alpine") {
		return ids[1], known
	}
	return ids[0], known
}
