#!/bin/sh
# As Docker does, this fills each empty volume with what the image has at its path. The arguments are pairs of the two.
set -eu
PATH=/.dodo/bin

# Services that share a volume take turns by a mark in it. One that nobody touches any more is of a copy that was cut off.
fill() {
	mark=$1/.dodo-filling
	# A database takes no folder that has anything in it.
	rmdir "$1/lost+found" 2>/dev/null || true
	until [ -z "$(ls -A "$1")" ] && mkdir "$mark" 2>/dev/null; do
		touched=$(stat -c %Y "$mark" 2>/dev/null) || return 0
		[ $(($(date +%s) - touched)) -lt 20 ] || break
		sleep 1
	done
	while touch -c "$mark" && sleep 2; do :; done &
	if [ -d "$2" ]; then
		tar -c -C "$2" . | tar -x --numeric-owner -C "$1"
		chown "$(stat -Lc %u:%g "$2")" "$1"
		chmod "$(stat -Lc %a "$2")" "$1"
	else
		chmod 777 "$1"
	fi
	kill $!
	rmdir "$mark"
}

while [ $# -gt 0 ]; do
	fill "$1" "$2"
	shift 2
done
