# shellcheck shell=bash disable=SC2154 # the script bench sets the variables
# The parts of bench that reach an app behind sign-in, and one on the private network. The app is nginx.

browse() { curl -fsSL --noproxy '*' --cacert ca.pem -b cookies -c cookies --connect-to ::127.0.0.1: -o /dev/null "$@"; }

# load NAME APP CONNECTIONS records the requests a second, and fails if one got anything but the page.
load() {
	local cookie
	cookie=$(awk '$6 == "__Host-dodo-guarded" {print $6 "=" $7}' cookies)
	echo 'wrk.host = wrk.headers.Host
		response = function(status) if status ~= 200 then print("refused with " .. status) end end' >check.lua
	wrk -t 1 -c "$3" -d 4 -s check.lua -H "Host: $2.home.dodo.test" -H "Cookie: $cookie" https://127.0.0.1/ >output
	! grep -m 1 'refused with\|Socket errors' output >&2 || exit 1
	awk '/^Requests\/sec/ {print $2}' output >>"$1.times"
}

gate() {
	local connections
	ask app install home static-site --name open --auth off >/dev/null 2>&1
	ask app install home static-site --name guarded --auth required >/dev/null 2>&1
	browse "$(ask member invite home ana 2>/dev/null)" -d password=long-enough
	browse https://guarded.home.dodo.test/
	# The second of these is the app's own, once Traefik has been seen to find dodo by the standby's name.
	until [ "$(kubectl get middleware -A -o yaml | grep -c 'address: .*-standby')" = 2 ]; do sleep 0.1; done
	for connections in 1 16; do
		for _ in $(seq 5); do
			settle && load "guarded$connections" guarded $connections && load "open$connections" open $connections
		done
		report "requests a second behind sign-in, $connections at once" "guarded$connections" "with none" "open$connections"
	done
}

on_device() { nsenter -t "$device" -n "$@"; }

# tunnel NAME ADDRESS [PREFIX...] starts wireguard-go as NAME.conf says.
tunnel() {
	"${@:3}" wireguard-go -f "$1" >"$1.log" 2>&1 &
	tunnels+=($!)
	until "${@:3}" wg setconf "$1" "$1.conf" 2>/dev/null; do kill -0 $! && sleep 0.1; done
	"${@:3}" ip address add "$2" dev "$1"
	"${@:3}" ip link set "$1" mtu 1280 up
}

# A device has two tunnels over one link: to dodo, and to a wireguard-go whose kernel routes to the same pod.
connect_device() {
	unshare --net sleep infinity &
	device=$! tunnels=($!)
	until [ "$(readlink "/proc/$device/ns/net")" != "$(readlink /proc/self/ns/net)" ]; do sleep 0.1; done
	ip link add line type veth peer name line netns "$device"
	ip address add 10.79.0.1/30 dev line && ip link set line up
	on_device ip address add 10.79.0.2/30 dev line && on_device ip link set line up
	ask vpn add home phone >phone.conf 2>/dev/null
	grep -vE '^(Address|DNS|MTU) ' phone.conf | sed 's/^Endpoint = .*/Endpoint = 10.79.0.1:51820/' >bench-dodo.conf
	tunnel bench-dodo "$(sed -n 's,^Address = \(.*\)/32,\1/24,p' phone.conf)" nsenter -t "$device" -n
	(umask 077 && wg genkey >near.key && wg genkey >far.key)
	printf '[Interface]\nPrivateKey = %s\nListenPort = 51821\n[Peer]\nPublicKey = %s\nAllowedIPs = 10.80.0.2/32\n' \
		"$(cat near.key)" "$(wg pubkey <far.key)" >bench-near.conf
	printf '[Interface]\nPrivateKey = %s\n[Peer]\nPublicKey = %s\nEndpoint = 10.79.0.1:51821\nAllowedIPs = 0.0.0.0/0\n' \
		"$(cat far.key)" "$(wg pubkey <near.key)" >bench-far.conf
	tunnel bench-near 10.80.0.1/24
	tunnel bench-far 10.80.0.2/24 nsenter -t "$device" -n
	on_device ip route add 10.77.0.0/21 dev bench-far
}

# download NAME URL [FLAG...] records Mbit/s.
download() {
	on_device curl -fsS --noproxy '*' -o /dev/null -w '%{speed_download}\n' "${@:2}" | awk '{print $1 * 8 / 1e6}' >>"$1.times"
}

vpn() {
	local device tunnels pod volume site=https://far.p.home.dodo.test secure
	ask app install home static-site --name far --auth off --network private --set storage=3Gi >/dev/null 2>&1
	pod=$(kubectl -n env-home get pods -l dodo/app=far -o 'jsonpath={..status.podIP}')
	volume=$(kubectl get pv "$(kubectl -n env-home get pvc -l dodo/app=far -o 'jsonpath={..volumeName}')" -o 'jsonpath={.spec.local.path}')
	head -c 1G /dev/urandom >"$volume/large" && head -c 64M /dev/urandom >"$volume/small" && sync
	connect_device
	secure=(--cacert ca.pem --connect-to "::$(sed -n 's/^DNS = //p' phone.conf):")
	for _ in $(seq 5); do
		settle && download tunneled $site/large "${secure[@]}" && download plain "http://$pod:8080/large"
	done
	report "a download by WireGuard, in HTTPS (Mbit/s)" tunneled "wireguard-go, in HTTP" plain
	peak little download unused $site/small "${secure[@]}" && peak much download unused $site/large "${secure[@]}"
	report "  peak memory with 1 GiB (MiB)" much "with 64 MiB" little
	kill "${tunnels[@]}"
}
