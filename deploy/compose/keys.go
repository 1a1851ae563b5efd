package compose

import (
	"reflect"
	"slices"
	"strings"

	"dodo/store/util/yamldoc"
)

// Every key of a service is in one of these lists, or is refused. Keys below deploy and build have theirs before them.

var translatedKeys = strings.Fields(`
	name image build command entrypoint environment env_file working_dir user group_add tty stdin_open init read_only
	cap_add cap_drop security_opt sysctls platform pull_policy stop_grace_period extra_hosts
	healthcheck depends_on restart profiles scale deploy ports expose links networks network_mode container_name
	hostname volumes volumes_from tmpfs shm_size configs secrets mem_limit mem_reservation cpus
	deploy.replicas deploy.resources
	build.context build.dockerfile build.dockerfile_inline build.args build.target build.secrets build.no_cache`)

// harmlessKeys only tune Docker, or tell other tools something.
var harmlessKeys = strings.Fields(`
	labels label_file annotations attach logging log_driver log_opt domainname mac_address external_links
	ulimits pids_limit oom_kill_disable oom_score_adj memswap_limit mem_swappiness blkio_config storage_opt
	cpu_count cpu_percent cpu_period cpu_quota cpu_shares cpuset cgroup_parent isolation pull_refresh_after
	deploy.mode deploy.labels deploy.update_config deploy.rollback_config deploy.restart_policy deploy.placement
	deploy.endpoint_mode
	build.labels build.tags build.cache_from build.cache_to build.pull build.platforms build.network build.shm_size
	build.ulimits build.isolation build.provenance build.sbom build.no_cache_filter`)

const clusterDNS = "names are looked up in the cluster's DNS, which the services need to find one another"

// notedKeys are left out, and a program may notice.
var notedKeys = map[string]string{
	"dns": clusterDNS, "dns_opt": clusterDNS, "dns_search": clusterDNS,
	"stop_signal": "it is stopped with its image's own signal",
}

const onItsOwn = "remove the line if the program can do without it; if not, it needs a machine of its own"

// hostKeys would give a service more than its environment has.
var hostKeys = map[string]string{
	"privileged":          "a privileged container can take over its machine",
	"devices":             "no device of a machine can be passed in",
	"device_cgroup_rules": "no device of a machine can be passed in",
	"gpus":                "no device of a machine can be passed in",
	"pid":                 "a service sees only its own processes",
	"ipc":                 "a service shares no memory with its machine or with another service",
	"uts":                 "a service cannot have its machine's name",
	"cgroup":              "a service cannot see its machine's control groups",
	"userns_mode":         "a service cannot choose its user namespace",
	"runtime":             "the cluster chooses the runtime",
	"use_api_socket":      noDocker,
}

const noDocker = "there is no Docker here, and its socket would give away the whole machine"

// checkKeys sees that none of a service's is dropped in silence.
func (t *translation) checkKeys(s *service) {
	for _, key := range sortedKeys(s.keys) {
		t.checkKey(s, s.keys[key], key)
	}
	for _, parent := range []string{"build", "deploy"} {
		below := yamldoc.Mapping(s.keys[parent])
		for _, key := range sortedKeys(below) {
			t.checkKey(s, below[key], parent, key)
		}
	}
	if mode := s.NetworkMode; mode == "host" {
		t.refuse(s, "a service cannot have its machine's network",
			"remove the line, and open its ports with --expose or --publish", "network_mode")
	} else if !slices.Contains([]string{"", "bridge", "default"}, mode) {
		t.refuse(s, "each service has a network address of its own",
			"remove the line, and reach other services by their names", "network_mode")
	}
}

func (t *translation) checkKey(s *service, value any, keys ...string) {
	key, last := strings.Join(keys, "."), keys[len(keys)-1]
	switch {
	case isEmpty(value) || strings.HasPrefix(last, "x-") || strings.HasPrefix(last, "#"):
	case slices.Contains(translatedKeys, key):
	case slices.Contains(harmlessKeys, key), value == "private", value == "shareable", value == "runc":
		t.noEffect[key] = true
	case notedKeys[key] != "":
		t.note(s, key+" is left out: "+notedKeys[key], keys...)
	case hostKeys[key] != "":
		t.refuse(s, hostKeys[key], onItsOwn, keys...)
	default:
		t.refuse(s, "dodo cannot do what this key asks", "remove it", keys...)
	}
}

func isEmpty(value any) bool {
	if items, isList := value.([]any); isList {
		return !slices.ContainsFunc(items, func(item any) bool { return !isEmpty(item) })
	}
	return value == nil || reflect.ValueOf(value).IsZero()
}
