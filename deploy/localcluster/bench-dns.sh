# shellcheck shell=bash disable=SC2154 # the script bench sets the variables
# The parts of bench that ask the name server, and that change a large zone.

# transfer ZONE writes it to ZONE.zone, and fails unless all its signatures and proofs hold.
transfer() {
	dig @127.0.0.1 -p 5354 -y "hmac-sha256:$(cat "$DEMO_DIR.key")" +noall +answer +onesoa "$1" AXFR >"$1.zone"
	ldns-verify-zone "$1.zone" >output 2>&1 || { tail output >&2 && exit 1; }
}

# validate NAME TYPE fails unless the answer holds for a resolver that trusts only the base domain's DS.
validate() {
	[ -s anchor ] || ask dns ds --base --json |
		sed -E 's/.*"record":"(\S+) \S+ IN DS (\S+ \S+ \S+) ([^"]+)".*/trust-anchors { \1 static-ds \2 "\3"; };/' >anchor
	delv @127.0.0.1 -p 5354 -a anchor +root=dodo.test "$1" "$2" >output 2>&1
	grep -q 'fully validated' output || { cat output >&2 && exit 1; }
}

rate() { dnsperf -D -s 127.0.0.1 -p "$2" -d questions -l 4 | awk '/Queries per second/ {print $4}' >>"$1.times"; }

# NSD serves a copy of the same signed zone. No two questions are the same: six in ten are for
# websites, two for a type that a name lacks, and two for names that do not exist.
dns() {
	local zone nsd
	printf 'server:\n ip-address: 127.0.0.1@5355\n username: ""\n zonesdir: "%s"\n xfrdir: "%s"\n database: ""\n pidfile: ""\n zonelistfile: list\n xfrdfile: ""\n rrl-ratelimit: 0\n rrl-whitelist-ratelimit: 0\nremote-control:\n control-enable: no\n' "$PWD" "$PWD" >nsd.conf
	for zone in home.dodo.test dodo.test; do
		transfer $zone
		printf 'zone:\n name: %s\n zonefile: %s.zone\n' $zone $zone >>nsd.conf
	done
	seq 200000 | awk '{n = $1 % 10; print "n" $1 (n < 8 ? ".home" : "") ".dodo.test", (n < 6 ? "A" : "MX")}' >questions
	"${TEST_PEERS:-/var/tmp/dodo-test-peers-0}/usr/sbin/nsd" -d -c nsd.conf 2>nsd.log &
	nsd=$!
	until dig @127.0.0.1 -p 5355 +short +tries=1 +time=1 dodo.test SOA | grep -q ns1; do kill -0 $nsd; done
	for _ in $(seq 7); do settle && rate dns 5354 && rate nsd 5355; done
	kill $nsd
	report "signed DNS answers a second" dns NSD nsd
	head -n 300 questions | while read -r name type; do validate "$name" "$type"; done
}

# records COUNT [VARIANT] prints a zone file.
records() {
	seq "$1" | awk -v variant="${2:-1}" '{print "host" $1, 300, "IN",
		$1 % 2 ? "A 192.0." variant "." $1 % 250 + 1 : "TXT \"v=spf1 include:mail" $1 "." variant ".example.net -all\""}'
}

add_and_ask() {
	ask dns add "$1" new A 192.0.2.1
	[ "$(dig @127.0.0.1 -p 5354 +dnssec +short "new.$1.dodo.test" | head -n 1)" = 192.0.2.1 ]
}

written() { awk '/^write_bytes/ {print $2}' "/proc/$(cat pid)/io"; }

# Each zone is one record short of its size, and the time ends with the signed answer.
zone() {
	local size before
	for size in 500 5000; do
		ask env create "z$size" >/dev/null 2>&1
		records $((size - 1)) | ssh -F direct dodo dns import "z$size" >/dev/null 2>&1
	done
	settle
	for _ in $(seq 21); do
		for size in 500 5000; do
			before=$(written)
			timed "add$size" add_and_ask "z$size"
			echo $((($(written) - before) / 1024)) >>"written$size.times"
			ask dns remove "z$size" new >/dev/null 2>&1
		done
	done
	report "dns add among 5,000 records, until answered (ms)" add5000 "among 500" add500
	report "  written to disk (KiB)" written5000 "among 500" written500
	transfer z5000.dodo.test
}
