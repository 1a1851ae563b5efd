# shellcheck shell=bash disable=SC2154 # the script bench sets the variables
# The parts of bench that run a compose file, and that copy a file into a volume.

three_services() {
	cat <<-'E'
		x-common: &common
		  image: busybox:1.35
		  command: httpd -f -p 80 -h /etc
		  stop_grace_period: 1s
		  healthcheck: {test: "wget -q -O /dev/null http://127.0.0.1/passwd"}
		services:
		  web: {<<: *common}
		  api: {<<: *common}
		  db: {<<: *common}
	E
}

no_pods() { while kubectl get pods -A | grep -q '\.\(web\|api\|db\)-'; do sleep 0.5; done; }

# The peer's chart has the very objects that dodo has made.
compose() {
	local i
	three_services >compose.yaml
	mkdir -p same/templates && echo '{apiVersion: v2, name: same, version: 1.0.0}' >same/Chart.yaml
	for i in $(seq 21); do
		settle && timed compose ssh -F "$DEMO_DIR/direct" dodo app install home - --name "c$i" <compose.yaml
		helm -n env-home get manifest "c$i" >same/templates/all.yaml
		ask app remove home "c$i" --purge >/dev/null 2>&1 && no_pods
		settle && timed same helm install "c$i" same -n peer --wait
		helm uninstall "c$i" -n peer >/dev/null && no_pods
	done
	report "three compose services, until ready (ms)" compose "helm install --wait" same
}

upload() { echo "put $1 home/store/data/file" | sftp -q -F "$DEMO_DIR/direct" -b - dodo; }

files() {
	local i pod
	head -c 1073741824 /dev/urandom >large && head -c 1048576 /dev/urandom >small
	ask app run home store --image busybox:1.35 --volume /data:2Gi -- sleep 9999 >/dev/null 2>&1
	pod=$(kubectl -n env-home get pod -l dodo/app=store -o 'jsonpath={..metadata.name}')
	empty() { kubectl -n env-home exec "$pod" -- rm -f /data/file && sync && settle; }
	for i in $(seq 5); do
		kubectl -n env-home delete pod -l dodo/app=store.one-off >/dev/null
		empty && timed cold upload large
		empty && timed warm upload large
		empty && timed cp kubectl -n env-home cp large "$pod:/data/file"
	done
	report "1 GiB by sftp, with the start of its pod (ms)" cold "kubectl cp" cp
	report "1 GiB by sftp, soon after another (ms)" warm "kubectl cp" cp
	peak little upload small && peak much upload large
	report "peak memory, 1 GiB by sftp (MiB)" much "1 MiB by sftp" little
	rm large
}
