# shellcheck shell=bash disable=SC2154 # the script cluster sets the variables
# What runs inside a node's namespaces. Its settings are in $dir/settings.

write_credentials() {
	cd "$dir" || return
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30 -subj /CN=kubernetes \
		-addext "subjectAltName=IP:127.0.0.1,IP:$api_ip,IP:10.78.0.1,DNS:kubernetes.default.svc" \
		-keyout tls.key -out tls.crt 2>/dev/null
	local token
	token=$(openssl rand -hex 16)
	echo "$token,admin,admin,system:masters" >tokens.csv
	cat >kubeconfig <<-E
		apiVersion: v1
		kind: Config
		clusters: [{name: local, cluster: {server: "https://$api_ip:6443", certificate-authority-data: $(base64 -w0 tls.crt)}}]
		users: [{name: admin, user: {token: "$token"}}]
		contexts: [{name: local, context: {cluster: local, user: admin}}]
		current-context: local
	E
}

# Where pods ask for names. A second node has a resolver of its own, at the address that NodeLocal DNSCache takes.
resolver() {
	case $kind in
	bare) echo "$node_ip" ;;
	agent) echo 169.254.20.10 ;;
	*) echo 10.78.0.10 ;;
	esac
}

write_node_config() {
	# restrict_oom_score_adj: root may lack CAP_SYS_RESOURCE, without which no score can be lowered.
	cat >containerd.toml <<-E
		version = 2
		root = "$dir/containerd"
		[plugins."io.containerd.grpc.v1.cri"]
		sandbox_image = "localhost/pause:1"
		restrict_oom_score_adj = true
		disable_apparmor = true
		disable_hugetlb_controller = true
		enable_unprivileged_icmp = true
		[plugins."io.containerd.grpc.v1.cri".cni]
		bin_dir = "/usr/lib/cni"
		conf_dir = "$dir/cni"
		[plugins."io.containerd.internal.v1.opt"]
		path = "$dir/opt"
	E
	cat >cni/10-pods.conflist <<-E
		{"cniVersion": "1.0.0", "name": "pods", "plugins": [
		{"type": "bridge", "bridge": "cni0", "isDefaultGateway": true, "hairpinMode": true,
		"ipam": {"type": "host-local", "subnet": "${node_ip%.1}.0/22", "dataDir": "$dir/ipam"}},
		{"type": "portmap", "capabilities": {"portMappings": true}}]}
	E
	cat >kubelet.yaml <<-E
		apiVersion: kubelet.config.k8s.io/v1beta1
		kind: KubeletConfiguration
		containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
		cgroupDriver: cgroupfs
		cgroupRoot: $cgroup
		failSwapOn: false
		oomScoreAdj: 0
		authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
		authorization: {mode: AlwaysAllow}
		clusterDNS: [$(resolver)]
		clusterDomain: cluster.local
		resolvConf: ""
		podLogsDir: $dir/log/pods
		volumePluginDir: $dir/volume-plugins
		evictionHard: {memory.available: 100Mi}
		imageGCHighThresholdPercent: 100
		maxPods: 500
	E
	cat >Corefile <<-E
		cluster.local:53 {
		bind $(resolver)
		kubernetes cluster.local {
		kubeconfig $dir/kubeconfig local
		}
		}
	E
}

# Pods run under one cgroup of their own, capped at half of the machine's memory.
make_cgroup() {
	local limit
	limit=$(awk '/^MemTotal/ {printf "%dK", $2 / 2}' /proc/meminfo)
	if [ -f /sys/fs/cgroup/cgroup.controllers ]; then
		mkdir -p "/sys/fs/cgroup$cgroup"
		echo "$limit" >"/sys/fs/cgroup$cgroup/memory.max"
		return
	fi
	for c in /sys/fs/cgroup/*/; do mkdir -p "$c$cgroup"; done
	for f in cpuset.cpus cpuset.mems; do cat /sys/fs/cgroup/cpuset/$f >"/sys/fs/cgroup/cpuset$cgroup/$f"; done
	echo "$limit" >"/sys/fs/cgroup/memory$cgroup/memory.limit_in_bytes"
}

make_machine() {
	hostname "$name"
	for d in /run /var/log /var/lib; do mount -t tmpfs tmpfs $d; done
	mount --make-rshared /
	# The kubelet would change these for the whole machine, so it gets private copies.
	for f in vm/overcommit_memory kernel/panic kernel/panic_on_oops; do
		cat /proc/sys/$f >"/run/${f#*/}" && mount --bind "/run/${f#*/}" /proc/sys/$f
	done
	make_cgroup
	ip link set lo up
	# A link-local address for each pod would make a browser here drop its connections.
	sysctl -qew net.ipv6.conf.default.disable_ipv6=1
	ip link add cni0 type bridge
	ip link set cni0 address 02:00:00:77:00:01 promisc on up
	ip addr add "$node_ip/22" dev cni0
	ip route add "$service_cidr" dev cni0
	sysctl -qw net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-iptables=1
}

start() { "$@" >"log/$1.log" 2>&1 & }

# It starts again whenever it ends, as a kubelet would have it.
api_server() {
	while :; do
		kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address "$api_ip" \
			--tls-cert-file tls.crt --tls-private-key-file tls.key --token-auth-file tokens.csv \
			--service-account-key-file tls.crt --service-account-signing-key-file tls.key \
			--service-account-issuer https://kubernetes.default.svc --service-cluster-ip-range "$service_cidr" \
			--authorization-mode RBAC --allow-privileged --kubelet-preferred-address-types InternalIP &
		echo $! >api.pid
		wait $! || sleep 1
	done
}

await_api() { until kubectl get --raw /readyz >/dev/null 2>&1; do sleep 0.3; done; }

control_plane() {
	start etcd --data-dir /run/etcd --logger zap
	start api_server
	await_api
	start kube-controller-manager --kubeconfig kubeconfig --leader-elect=false --secure-port 0 \
		--service-account-private-key-file tls.key --root-ca-file tls.crt \
		--flex-volume-plugin-dir volume-plugins --kube-api-qps 200 --kube-api-burst 400
	start kube-scheduler --kubeconfig kubeconfig --leader-elect=false --secure-port 0
}

# The first process of the namespaces. When it ends, the kernel ends all the others.
run_node() {
	[ $$ = 1 ] || refuse "a node runs only in namespaces of its own; start one with: $0 up"
	cd "$dir" || return
	# shellcheck source=/dev/null
	. ./settings
	write_node_config
	make_machine
	start containerd --config containerd.toml
	if [ "$node_ip" = "$api_ip" ]; then control_plane; else await_api; fi
	start kubelet --kubeconfig kubeconfig --config kubelet.yaml --root-dir "$dir/kubelet" --node-ip "$node_ip"
	start kube-proxy --kubeconfig kubeconfig --cluster-cidr "$pod_cidr" --oom-score-adj 0 --conntrack-max-per-core 0
	[ "$kind" != agent ] || ip addr add "$(resolver)/32" dev lo
	case $kind in bare | agent) start coredns -conf Corefile ;; esac
	[ "$kind" = bare ] || k3s_processes
	wait
}
