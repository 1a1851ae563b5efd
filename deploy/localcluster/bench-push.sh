# shellcheck shell=bash disable=SC2154 # the script bench sets the variables
# The part of bench that deploys code. The peer has the same builder, Dockerfile, chart and values, and a real registry.

start_peer() {
	printf 'version: 0.1\nlog: {accesslog: {disabled: true}}\nhttp: {addr: ":5001"}\nstorage: {filesystem: {rootdirectory: registry}}\n' >registry.yaml
	"${TEST_PEERS:-/var/tmp/dodo-test-peers-0}/usr/bin/docker-registry" serve registry.yaml >registry.log 2>&1 &
	registry=$!
	kubectl -n peer run builder --image moby/buildkit:v0.35.1-rootless --override-type strategic --overrides '{"spec": {
		"volumes": [{"name": "cache", "emptyDir": {}}], "containers": [{"name": "builder",
		"volumeMounts": [{"name": "cache", "mountPath": "/home/user/.local/share/buildkit"}],
		"securityContext": {"seccompProfile": {"type": "Unconfined"}}}]}}' -- --oci-worker-no-process-sandbox >/dev/null
	kubectl -n peer wait --for condition=Ready pod/builder >/dev/null
	ask app dockerfile home shop >Dockerfile
	helm -n env-home get values shop -o yaml >peer-values.yaml
}

# by_hand TAG
by_hand() {
	git -C shop archive --add-file "$PWD/Dockerfile" HEAD | kubectl -n peer exec -i builder -- sh -c "
		rm -rf /tmp/code && mkdir /tmp/code && tar -xm -C /tmp/code &&
		buildctl --wait build --frontend dockerfile.v0 --local context=/tmp/code --local dockerfile=/tmp/code \
			--output type=image,name=10.77.0.1:5001/shop:$1,push=true,registry.insecure=true" &&
		helm upgrade --install shop "$here/../../apps/catalog/env/image" -n peer --wait -f peer-values.yaml \
			--set "image=localhost:5001/shop:$1" --set dodo.pullSecret= --skip-schema-validation
}

# until_page NAMESPACE TEXT returns once the app's Service answers with that text.
until_page() {
	until curl -s -m 1 "http://${services[$1]}:8080" | grep -q "$2"; do sleep 0.05; done
}

# deploy NAMESPACE TEXT COMMAND... times a command, and the page that it brings.
deploy() {
	settle
	timed "$1-command" "${@:3}" &
	local deploying=$!
	timed "$1-page" until_page "$1" "$2"
	wait "$deploying"
	# Old pods drain, and must not weigh on the next run.
	while kubectl get pods -A | grep -q Terminating; do sleep 1; done
}

# peak NAME COMMAND... records the most memory that dodo holds meanwhile.
peak() {
	echo 5 >"/proc/$(cat pid)/clear_refs"
	"${@:2}" >output 2>&1 || { tail output >&2 && exit 1; }
	awk '/^VmHWM/ {print $2 / 1024}' "/proc/$(cat pid)/status" >"$1.times"
}

# with_file SIZE deploys an image with a file of random bytes.
with_file() {
	printf 'FROM busybox:1.35\nRUN head -c %s /dev/urandom >/file\nCMD httpd -f -p 8080\n' "$1" >shop/Dockerfile
	commit shop "$1" && git -C shop push dodo:home/large main
}

push() {
	local i namespace registry
	local -A services
	git init -q -b main shop && cp "$here"/shop/* shop && commit shop first
	ask app create home shop --health / >/dev/null 2>&1
	timed first git -C shop push dodo:home/shop main
	start_peer && timed first-peer by_hand first
	for namespace in env-home peer; do services[$namespace]=$(kubectl -n $namespace get service shop -o 'jsonpath={.spec.clusterIP}'); done
	for i in $(seq 9); do
		sed -i "1s/'.*'/'Page $i.'/" shop/server.js && commit shop "$i"
		deploy env-home "Page $i." git -C shop push dodo:home/shop main
		deploy peer "Page $i." by_hand "$i"
	done
	kill "$registry"
	report "push one line, until the new page (ms)" env-home-page "buildctl, helm upgrade --wait" peer-page
	report "push one line, until git has ended (ms)" env-home-command "those, until they have ended" peer-command
	peak small with_file 1048576 && peak large with_file 1073741824
	report "peak memory, deploying 1 GiB (MiB)" large "deploying 1 MiB" small
}
