# shellcheck shell=bash disable=SC2154 # the script cluster sets the variables
# What k3s adds to Kubernetes. Network policy, volumes, DNS and Traefik with its chart are the real programs.
# k3s's Helm controller and its ServiceLB cannot be had apart from it, and have small stand-ins.

traefik_chart=github.com/traefik/traefik-helm-chart@v41.6.0+incompatible
helm_controller=github.com/k3s-io/helm-controller@v0.17.11
# The nodes share this network with a visitor, to whom it is the internet.
lan=198.51.100

# The parts are kept with the tools, by the text that they are made from.
parts=$tools/parts-$(cat "$here"/parts/{go.mod,*/*.go} - <<<"$traefik_chart $helm_controller" | sha256sum | cut -c1-12)
PATH=$parts:$PATH

module_dir() { go mod download -C "$here/parts" -json "$1" | sed -n 's/^\t"Dir": "\(.*\)",$/\1/p'; }

build_parts() {
	[ ! -d "$parts" ] || return 0
	DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends ipset nftables >/dev/null
	local work
	work=$(mktemp -d "$tools/building.XXXX")
	CGO_ENABLED=0 go build -C "$here/parts" -buildvcs=false -ldflags -w -o "$work/" ./... tool
	cp -r --no-preserve mode "$(module_dir $traefik_chart)/traefik" "$work/traefik-chart"
	rm -r "$work"/traefik-chart/{tests,crds/hub.*,crds/kustomization.yaml}
	cp -r --no-preserve mode "$(module_dir $helm_controller)/pkg/crds/yaml/generated" "$work/helm-crds"
	mkdir "$work/charts"
	helm package "$(module_dir go.universe.tf/metallb)/charts/metallb" -d "$work/charts" \
		--version "$metallb_version" --app-version "v$metallb_version" >/dev/null
	mv -T "$work" "$parts"
}

# It reads its node's address once, so it must start after the kubelet has told that.
network_policy() {
	until kubectl wait --for condition=Ready "node/$name" >/dev/null 2>&1; do sleep 0.3; done
	# k3s notes its command line on each node.
	kubectl annotate --overwrite "node/$name" "k3s.io/node-args=[\"$([ "$kind" = agent ] && echo agent || echo server)\"]"
	network-policy -services "$service_cidr"
}

local_path() {
	until kubectl -n kube-system get configmap local-path-config >/dev/null 2>&1; do sleep 0.3; done
	local-path-provisioner start --namespace kube-system --service-account-name default --helper-image busybox:1.35 \
		--health-port 10280 --kube-client-qps 100 --kube-client-burst 200
}

k3s_processes() {
	start network_policy
	[ "$node_ip" = "$api_ip" ] || return 0
	start local_path
	[ "$kind" != k3s ] || start helm_controller
}

# As k3s does, this gives the chart its own values, and then those of a HelmChartConfig.
install_traefik() {
	kubectl -n kube-system get helmchartconfig traefik --ignore-not-found -o 'jsonpath={.spec.valuesContent}' >config.yaml &&
		kubectl -n kube-system get helmchart traefik -o 'jsonpath={.spec.valuesContent}' >values.yaml &&
		helm upgrade --install traefik "$parts/traefik-chart" -n kube-system -f values.yaml -f config.yaml
}

helm_controller() {
	until install_traefik; do sleep 0.3; done
	# ServiceLB gives a Service its nodes' addresses.
	kubectl -n kube-system patch service traefik --subresource status \
		-p "{\"status\": {\"loadBalancer\": {\"ingress\": [{\"ip\": \"$api_ip\"}]}}}"
	while :; do
		kubectl -n kube-system get helmchartconfig --watch -o name | while read -r _; do install_traefik; done || true
		sleep 1
	done
}

# The visitor has two addresses, so that it can be two people.
make_lan() {
	nsenter -t "$(pid)" -n -m -p -- bash -e <<-E
		ip link add lan type bridge
		ip addr add $lan.1/24 dev lan
		ip link set lan address 02:00:00:77:ff:01 up
		ip netns add visitor
		ip link add visitor type veth peer name eth0 netns visitor
		ip link set visitor master lan up
		ip -n visitor addr add $lan.100/24 dev eth0
		ip -n visitor addr add $lan.101/24 dev eth0
		ip -n visitor link set lo up
		ip -n visitor link set eth0 up
		ip -n visitor route add default via $lan.1
	E
}

add_k3s() {
	make_lan
	load cluster-dns
	sed "s|@VOLUMES@|$dir/volumes|" "$here/k3s/local-path.yaml" |
		inside kubectl create -f - -f "$here/k3s/coredns.yaml" -f "$parts/helm-crds" >/dev/null
	if [ "$kind" = k3s ]; then
		load servicelb
		retry inside kubectl apply -f "$here/k3s/traefik.yaml"
		retry inside kubectl -n kube-system rollout status deployment/traefik --timeout 1s
		retry inside kubectl -n kube-system rollout status daemonset/svclb-traefik --timeout 1s
	fi
	retry inside kubectl -n kube-system rollout status deployment/coredns --timeout 1s
}

# The second node's pods have a range of their own, and are routed over the network that the nodes share.
join() {
	local first=$dir first_pid second_pid
	first_pid=$(pid)
	[ -d "/proc/$first_pid/root/run/netns" ] || refuse "a second node needs a cluster from: $0 up k3s"
	use_dir "$first-second"
	if [ ! -d "$dir" ]; then
		write_settings second agent 10.77.4.1
		cp "$first/kubeconfig" "$dir/"
	fi
	boot
	retry pid
	second_pid=$(pid)
	retry inside ip link show cni0
	nsenter -t "$first_pid" -n -- bash -e <<-E
		ip link add second type veth peer name eth0 netns $second_pid
		ip link set second master lan up
		ip route replace 10.77.4.0/22 via $lan.2
	E
	inside bash -e <<-E
		ip addr add $lan.2/24 dev eth0
		ip link set eth0 address 02:00:00:77:ff:02 up
		ip route add 10.77.0.0/22 via $lan.1
		ip route add $mirror_ip via $lan.1
	E
	retry nsenter -t "$second_pid" -m -- test -S /run/containerd/containerd.sock
	load pause hello servicelb
	retry inside kubectl wait --for condition=Ready node/second --timeout 1s
}

# The node's disk stays, for another join.
unplug() {
	use_dir "$dir-second"
	halt
}
