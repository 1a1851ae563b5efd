# shellcheck shell=bash disable=SC2154 # the script bench sets the variables
# The parts of bench with many environments, with many idle pods, and with a busy neighbour.

# side_by_side COMMAND... runs it for each word on standard input, which stands for N, over one connection.
side_by_side() {
	xargs -r -P 4 -I N ssh -n -F direct -o ControlMaster=auto -o ControlPersist=2 -S mux dodo "$@" >output 2>&1 ||
		{ tail output >&2 && exit 1; }
}

# grow COUNT creates environments until there are that many.
grow() { seq $(($(ask env list | tail -n +2 | wc -l) + 1)) "$1" | side_by_side env create "s$1-N"; }

# sample COUNT measures what must not depend on it. ana creates environments, and ben has only one.
sample() {
	local i
	for i in $(seq 21); do
		settle && timed "create$1" as ana env create "t$1-$i" </dev/null
		dig @127.0.0.1 -p 5354 -u +dnssec "t$1-$i.dodo.test" DS >output
		grep -q 'ANSWER: 2' output && awk '/Query time/ {print $4}' output >>"answer$1.times"
	done
	settle
	for i in $(seq 21); do
		timed "status$1" as ben env status bens </dev/null
		timed "list$1" as ben env list </dev/null
		timed "jobs$1" as ben job list bens </dev/null
	done
	# Each of these runs while Traefik loads all routes again for the one before.
	for i in $(seq 21); do timed "series$1" as ana env create "u$1-$i" </dev/null; done
	validate "t$1-21.dodo.test" A
}

answers_for() { dig @127.0.0.1 -p 5354 +short +tries=1 +time=1 "$1" | grep -q '^127'; }

answering() { until ask version && answers_for home.dodo.test && answers_for dodo.test; do :; done; }

# restart NAME records how long dodo takes to answer again.
restart() {
	local pid command
	pid=$(cat pid)
	mapfile -d '' command <"/proc/$pid/cmdline"
	kill "$pid"
	while kill -0 "$pid" 2>/dev/null; do sleep 0.1; done
	"${command[@]}" >>log 2>&1 </dev/null &
	echo $! >pid
	timed "$1" answering
}

# longest_silence NAME COMMAND... records the longest time in which a command has printed nothing, and how long it ran.
longest_silence() {
	local start=${EPOCHREALTIME/./} last longest=0
	last=$start
	while read -r _; do
		((${EPOCHREALTIME/./} - last < longest)) || longest=$((${EPOCHREALTIME/./} - last))
		last=${EPOCHREALTIME/./}
	done < <("${@:2}" 2>&1 | tee output)
	echo $((longest / 1000)) >"$1-silence.times"
	echo $(((last - start) / 1000)) >"$1.times"
}

scale() {
	local many=${ENVIRONMENTS:-10000}
	new_user ana && new_user ben && as ben env create bens </dev/null >/dev/null 2>&1
	grow 10 && sample 10
	grow "$many" && sample "$many"
	report "env create among $many (ms)" "create$many" "among 10" create10
	report "  the base domain's next answer (µs)" "answer$many" "among 10" answer10
	report "  one right after another (ms)" "series$many" "among 10" series10
	report "env status (ms)" "status$many" "among 10" status10
	report "env list of a user with one (ms)" "list$many" "among 10" list10
	report "job list ENV (ms)" "jobs$many" "among 10" jobs10
	memory grown && report "resident memory after creating them (MiB)" grown
	count_requests && restart hurried
	report "restart while Traefik loads those routes (ms)" hurried
	settle && counted idle "" sleep 30
	report "API requests in 30 idle seconds" idle
	memory restarted && report "resident memory after that (MiB)" restarted
	awk '/^VmHWM/ {print $2 / 1024}' "/proc/$(cat pid)/status" >highest.times
	report "  at its highest since the restart (MiB)" highest
	ask env list | awk 'NR > 1 {print "www." $1 ".dodo.test A"}' >questions
	dnsperf -D -s 127.0.0.1 -p 5354 -d questions -n 1 >output && transfer dodo.test
	memory asked && report "  after a question to each zone (MiB)" asked
	longest_silence doctor ask doctor
	grep -q 'git fsck passes' output
	report "doctor (ms)" doctor
	report "  its longest silence (ms)" doctor-silence
	settle && restart calm
	report "until SSH and DNS answer after a restart (ms)" calm
}

ticks() { awk '{print $14 + $15 + $16 + $17}' "/proc/$(cat pid)/stat"; }

# The minute of rest lets the processes that have rendered the charts end.
idle() {
	local before
	seq 100 | side_by_side env create iN
	seq 100 | side_by_side app run iN web --image busybox:1.35 --expose 8080 --replicas 3 -- httpd -f -p 8080 -h /etc
	[ "$(kubectl get pods -A -l dodo/app=web --no-headers | grep -c '1/1 *Running')" = 300 ]
	count_requests && sleep 70
	before=$(ticks)
	counted idle "" sleep 120
	echo $((($(ticks) - before) * 1000 / $(getconf CLK_TCK))) >busy.times
	echo 120000 >passed.times
	report "processor time beside 300 idle pods (ms)" busy "the time that has passed" passed
	report "  API requests meanwhile" idle
	memory resting && report "  resident memory (MiB)" resting
}

# Each of these is one round of a costly command. Its argument takes turns at being 1 and 2.
loud_add() { if [ "$1" = 1 ]; then as lou dns add loud new A 192.0.2.1; else as lou dns remove loud new; fi; }
loud_import() { as lou dns import loud --replace <"records$1"; }
loud_render() { as lou app install loud charts/slow --dry-run; }
loud_push() {
	sed -i "s/value: .*}/value: v$RANDOM}/" loud/apps/*.yaml
	commit loud change && GIT_SSH_COMMAND="ssh -F $DEMO_DIR/lou.config" applied loud
}

# A command that takes no lock and writes nothing shows what the busy cores alone cost.
set_secrets() {
	for _ in $(seq 21); do
		timed "$1" as quinn secret set quiet token <<<"$RANDOM"
		timed "version-$1" as quinn version </dev/null
	done
}

# beside KIND measures one tenant while another repeats loud_KIND.
beside() {
	local looping
	rm -f enough
	until [ -e enough ]; do "loud_$1" 1 && "loud_$1" 2 || exit; done >"loud-$1.log" 2>&1 </dev/null &
	looping=$!
	set_secrets "beside-$1"
	touch enough
	wait $looping || { tail "loud-$1.log" >&2 && exit 1; }
	settle && set_secrets alone
}

neighbours() {
	local i
	new_user lou && new_user quinn
	as quinn env create quiet </dev/null >/dev/null 2>&1
	with_chart loud && ask env set loud --owner lou >/dev/null 2>&1
	cp -r "$chart" loud/charts/slow
	# shellcheck disable=SC2016 # this is a template
	echo '{{ range until 300 }}{{ range until 10000 }}{{ $_ := sha256sum "x" }}{{ end }}{{ end }}' >loud/charts/slow/templates/slow.yaml
	for i in $(seq 100); do printf 'source: charts/four\nvalues: {replicas: 0, value: v}\n' >"loud/apps/r$i.yaml"; done
	commit loud hundred && applied loud >/dev/null
	settle && beside push && beside render
	records 4999 1 >records1 && records 4999 2 >records2
	beside import && beside add
	report "secret set, beside dns add among 5,000 (ms)" beside-add "alone" alone
	report "  beside imports of 5,000 records" beside-import "alone" alone
	report "  beside a chart that renders for seconds" beside-render "alone" alone
	report "  beside pushes that change 100 releases" beside-push "alone" alone
	report "ssh dodo version, beside those pushes (ms)" version-beside-push "alone" version-alone
}
