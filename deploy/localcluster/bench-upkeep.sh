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

restart_peer() { stop_peer "$1" && scale_to "$1" 1; }

# Each changes 1% of 2,048 files of 1 MiB: twenty of them whole, or a hundredth of each.
change_few() { seq 20 | while read -r _; do head -c 1048576 /dev/urandom >"$1/$((RANDOM % 2048))"; done; }
change_all() { for file in "$1"/*; do dd if=/dev/urandom of="$file" bs=10486 count=1 seek=$((RANDOM % 99)) conv=notrunc status=none; done; }

# The peer is the restic of dodo's pod, on the volume's own folder. Both write to a folder of this machine.
backup_files() {
	local i change volume alone
	ask app run home big --image busybox:1.35 --volume /data:3Gi --expose 8080 --health none --grace 0 -- sh -c "$httpd" >/dev/null 2>&1
	volume=$(echo "$DEMO_DIR"-cluster/volumes/*/*_env-home_big--data)
	for i in $(seq 0 2047); do head -c 1048576 /dev/urandom >"$volume/$i"; done
	tar -xOf "$("$here/cluster" archive restic)" layer.tar | tar -x --strip-components 4 ./usr/local/bin/restic
	alone=(env RESTIC_PASSWORD=bench ./restic --repo alone --cache-dir alone-cache)
	"${alone[@]}" init >/dev/null
	copy_to_peer big
	sync && settle && timed whole ask backup run home big
	sync && settle && timed whole-alone "${alone[@]}" backup "$volume"
	report "first backup of 2 GiB (ms)" whole "restic alone" whole-alone
	for change in few all; do
		for i in 1 2 3; do
			"change_$change" "$volume" && sync
			settle && outage "$change-pause" "$(url_of env-home big)" timed "$change" ask backup run home big
			sync && settle && timed "$change-alone" "${alone[@]}" backup "$volume"
			settle && outage restart "$(url_of peer big)" restart_peer big
		done
	done
	report "backup with 1% of the files changed (ms)" few "restic alone" few-alone
	report "  its pause (ms)" few-pause "a pod's restart" restart
	report "backup with 1% of each file changed (ms)" all "restic alone" all-alone
	report "  its pause (ms)" all-pause "a pod's restart" restart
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
	local i url
	ask app run home nap --image busybox:1.35 --expose 8080 --health /passwd --grace 0 --sleep-after 5s -- sh -c "$httpd" >/dev/null 2>&1
	copy_to_peer nap
	url=$(url_of peer nap)
	for i in $(seq 15); do
		stop_peer nap >/dev/null
		while kubectl -n env-home get pods | grep -q '^nap-'; do sleep 0.5; done
		settle && timed wake curl -fsS --noproxy '*' --cacert ca.pem --resolve nap.home.dodo.test:443:127.0.0.1 https://nap.home.dodo.test/passwd
		settle && timed scaled by_kubectl "$url"
	done
	report "a request to a sleeping app (ms)" wake "kubectl scale, until its page" scaled
}
