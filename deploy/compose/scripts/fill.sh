#!/bin/sh
# As Docker does, this fills each empty volume with what the image has at its path. The arguments are pairs of the two.
set -eu
PATH=/.dodo/bin
while [ $# -gt 0 ]; do
	(
		flock 9
		# A database takes no folder that has anything in it.
		rmdir "$1/lost+found" 2>/dev/null || true
		if [ -z "$(ls -A "$1")" ] || [ -e "$1/.dodo-filling" ]; then
			if [ -d "$2" ]; then
				touch "$1/.dodo-filling"
				tar -c -C "$2" . | tar -x --numeric-owner -C "$1"
				rm "$1/.dodo-filling"
				chown "$(stat -Lc %u:%g "$2")" "$1"
				chmod "$(stat -Lc %a "$2")" "$1"
			else
				chmod 777 "$1"
			fi
		fi
	) 9<"$1"
	shift 2
done
