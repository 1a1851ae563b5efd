#!/bin/sh
set -eu
domain=$(awk '/^search/ { print $2; exit }' /etc/resolv.conf)

# addresses NAME prints those of a name in the environment.
addresses() {
	nslookup "$1.$domain." 2>/dev/null | awk '/^Name:/ { found = 1 } found && /^Address/ { print $NF }' | sort
}

# The service's /etc/hosts has each of NAMES, as NAME=HOST. One keeps its address while its pod is being replaced.
write_hosts() {
	cp /etc/hosts /tmp/hosts
	for pair in $NAMES; do
		address=$(addresses "${pair#*=}.$APP" | head -n 1)
		[ -z "$address" ] || echo "$address ${pair%=*}" >"/.dodo/name-${pair%=*}"
	done
	cat /.dodo/name-* >>/tmp/hosts 2>/dev/null || true
	cmp -s /tmp/hosts /.dodo/hosts || cat /tmp/hosts >/.dodo/hosts
}
