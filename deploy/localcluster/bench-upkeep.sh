# shellcheck shell=bash disable=SC2154 # the script bench sets the variables
# The parts of bench that back apps up, and that wake one.

httpd="'trap exit TERM; httpd -f -p 8080 -h /etc & wait'"

url_of() { echo "http://$(kubectl -n "$1" get service "$2" -o 'jsonpath={.spec.clusterIP}'):8080/passwd"; }
answers() { curl -fs -m 0.2 -o /dev/null "$1"; }
until_answering() { until answers "$1"; do sleep 0.02; done; }
scale_to() { kubectl -n peer scale deployment "$1" --replicas "$2" >/dev/null; }
stop_peer() { scale_to "$1" 0 && kubectl -n peer wait --for delete pod --all; }

# copy_to_peer APP runs its very objects where dodo does not look after them.
copy_to_peer() {
	helm -n env-home get manifest "$1" | kubectl -n peer create -f - >/dev/null
	until_answering "$(url_of peer "$1")"
}

# outage NAME URL COMMAND... records the longest time for which a page has not answered meanwhile.
outage() {
	local last=${EPOCHREALTIME/./} longest=0 working
	"${@:3}" >/dev/null &
	working=$!
	while until_answering "$2"; do
		((${EPOCHREALTIME/./} - last < longest)) || longest=$((${EPOCHREALTIME/./} - last))
		last=${EPOCHREALTIME/./}
		kill -0 $working 2>/dev/null || break
		sleep 0.1
	done
	wait $working
	echo $((longest / 1000)) >>"$1.times"
}

# footprint NAME COMMAND... records the largest size of dodo's data folder meanwhile, in MiB.
footprint() {
	local working
	"${@:2}" &
	working=$!
	while kill -0 $working 2>/dev/null; do du -sm data 2>/dev/null | cut -f 1 || true; sleep 1; done | sort -n | tail -n 1 >"$1.times"
	wait $working
}

restart_peer() { stop_peer "$1" && scale_to "$1" 1; }

# 2 GiB are 2,048 files of 1 MiB, or one file. Each change replaces twenty of those MiB.
fill_many() { head -c 2G /dev/urandom | split -b 1M -da 4 - "$1/"; }
fill_one() { head -c 2G /dev/urandom >"$1/large"; }
change_many() { head -c 1M /dev/urandom >"$1/$(printf %04d $((RANDOM % 2048)))"; }
change_one() { dd if=/dev/urandom of="$1/large" bs=1M count=1 seek=$((RANDOM % 2048)) iflag=fullblock conv=notrunc status=none; }

# The peer is the restic of dodo's pod, on the volume's own folder. Both write to a folder of this machine.
backup_files() {
	local shape volume alone
	ask app run home big --image busybox:1.35 --volume /data:3Gi --expose 8080 --health none --grace 0 -- sh -c "$httpd" >/dev/null 2>&1
	volume=$(kubectl get pv -o 'jsonpath={.items[?(@.spec.claimRef.name=="big--data")].spec.local.path}')
	[ -d "$volume" ]
	tar -xOf "$("$here/cluster" archive restic)" layer.tar | tar -x --strip-components 4 ./usr/local/bin/restic
	alone=(env RESTIC_PASSWORD=bench ./restic --repo alone --cache-dir alone-cache)
	"${alone[@]}" init >/dev/null
	copy_to_peer big
	for shape in many one; do
		rm -f "${volume:?}"/* && "fill_$shape" "$volume"
		sync && settle && footprint folder timed "first-$shape" ask backup run home big
		until_answering "$(url_of env-home big)"
		sync && settle && timed "first-$shape-alone" "${alone[@]}" backup "$volume"
		for _ in 1 2 3; do
			for _ in $(seq 20); do "change_$shape" "$volume"; done
			sync && settle && outage "$shape-pause" "$(url_of env-home big)" timed "$shape" ask backup run home big
			sync && settle && timed "$shape-alone" "${alone[@]}" backup "$volume"
			settle && outage restart "$(url_of peer big)" restart_peer big
		done
		report "first backup of 2 GiB in $shape file(s) (ms)" "first-$shape" "restic alone" "first-$shape-alone"
		report "  dodo's data folder meanwhile (MiB)" folder
		report "  with 1% changed (ms)" "$shape" "restic alone" "$shape-alone"
		report "  its pause (ms)" "$shape-pause" "a pod's restart" restart
	done
	stop_peer big >/dev/null
}

# pgbench ends with an error at the first query that fails. Its four sums agree only in a copy of one moment.
backup_database() {
	local writing
	ask app install home postgresql >/dev/null 2>&1
	ask app exec home postgresql -- pgbench -iq -s 40 2>/dev/null
	ask app exec home postgresql -- pgbench -c 2 -R 100 -T 40 >written 2>&1 &
	writing=$!
	timed dump ask backup run home postgresql
	kill -0 $writing && wait $writing
	awk '/number of failed/ {print $5}' written >failed.times
	awk '/actually processed/ {print $6}' written >processed.times
	timed load ask app restore home postgresql --from latest --as copy
	ssh -F direct dodo app exec home copy -- psql -At <<<"SELECT count(DISTINCT s) = 1 AND min(s) <> 0 FROM (
		SELECT sum(abalance) s FROM pgbench_accounts UNION ALL SELECT sum(tbalance) FROM pgbench_tellers UNION ALL
		SELECT sum(bbalance) FROM pgbench_branches UNION ALL SELECT sum(delta) FROM pgbench_history) sums" | grep -qx t
	report "backup of a PostgreSQL of 600 MB under writes (ms)" dump
	report "  transactions that have failed" failed "those that were made" processed
	report "  its restore, which is consistent (ms)" load
}

backup() {
	ask backup target add disk "$DEMO_DIR/target" --every off >/dev/null
	backup_files
	backup_database
}

by_kubectl() { scale_to nap 1 && until_answering "$1"; }

# The peer's page is asked of its Service, and dodo's of Traefik.
waking() {
	local url
	ask app run home nap --image busybox:1.35 --expose 8080 --health /passwd --grace 0 --sleep-after 5s -- sh -c "$httpd" >/dev/null 2>&1
	copy_to_peer nap
	url=$(url_of peer nap)
	for _ in $(seq 15); do
		stop_peer nap >/dev/null
		while kubectl -n env-home get pods | grep -q '^nap-'; do sleep 0.5; done
		settle && timed wake curl -fsS --noproxy '*' --cacert ca.pem --resolve nap.home.dodo.test:443:127.0.0.1 https://nap.home.dodo.test/passwd
		settle && timed scaled by_kubectl "$url"
	done
	report "a request to a sleeping app (ms)" wake "kubectl scale, until its page" scaled
}
