# shellcheck shell=bash disable=SC2154 # the script cluster sets the variables
# A home's router, which puts one cluster behind NAT. To that one, the network of another cluster is the internet.

home=192.168.1

in_router() { nsenter --net="/proc/$(pid)/root/run/netns/router" -- "$@"; }

# behind_nat FOLDER plugs this cluster's router into the network of the cluster in that folder, at its address .50.
behind_nat() {
	local outer
	outer=$(use_dir "$1" && pid)
	nsenter -t "$(pid)" -n -m -p -- bash -e <<-E
		ip link delete lan
		ip netns add router
		ip link add eth0 type veth peer name inside netns router
		ip addr add $home.10/24 dev eth0
		ip link set eth0 up
		ip route add default via $home.1
	E
	in_router bash -e <<-E
		ip link add outside type veth peer name router netns $outer
		ip addr add $home.1/24 dev inside
		ip addr add $lan.50/24 dev outside
		for link in lo inside outside; do ip link set \$link up; done
		sysctl -qw net.ipv4.ip_forward=1
		nft -f $here/router.nft
	E
	nsenter -t "$outer" -n -- ip link set router master lan up
	# As with flannel, the pods of each cluster come from their node's address.
	inside iptables -w -t nat -A POSTROUTING -s "$pod_cidr" -o eth0 -j MASQUERADE
	nsenter -t "$outer" -n -- iptables -w -t nat -A POSTROUTING -s "$pod_cidr" -d "$lan.50" -j MASQUERADE
}

router() {
	case $1 in
	cut) in_router nft add rule ip home fault meta l4proto tcp reject with tcp reset ;;
	hang) in_router nft add rule ip home fault drop ;;
	mend) in_router nft flush chain ip home fault ;;
	address) in_router sh -ec "ip addr flush dev outside; ip addr add $lan.$2/24 dev outside" ;;
	forward) in_router nft add rule ip home forwarded iifname outside tcp dport "$2" dnat to "$home.10" ;;
	shape) for link in inside outside; do in_router tc qdisc replace dev $link root "${@:2}"; done ;;
	*) refuse "$1 is none of cut, hang, mend, address, forward and shape" ;;
	esac
}
