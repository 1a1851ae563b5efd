#!/bin/sh
# Runs a program in the volume, as the app's user. The arguments are: whether it reads, whether it follows links, the
# number of its paths, those paths, and the program with its options. No path may lead out of the volume.
set -eu
cd /volume
reads=$1 follows=$2 count=$3
shift 3

refuse() {
	echo "error: $1 leads out of the volume, through a symbolic link" >&2
	exit 1
}

# What is not there yet is judged by the folder above it.
is_within() {
	while [ ! -e "$1" ] && [ ! -L "$1" ]; do set -- "$(dirname "$1")"; done
	case $(realpath "$1" 2>/dev/null)/ in /volume/*) ;; *) return 1 ;; esac
}

IFS=
[ "$reads" = true ] || set -f
while [ "$count" -gt 0 ]; do
	pattern=$1 count=$((count - 1))
	shift
	[ ! -e "$pattern" ] || set -f
	for path in $pattern; do
		is_within "$path" || refuse "$path"
		if [ "$follows" = true ] && [ -d "$path" ]; then
			find "$path/" -type l | while read -r link; do is_within "$link" || refuse "$link"; done
		fi
		set -- "$@" "$path"
	done
	[ "$reads" != true ] || set +f
done
umask 022
# shellcheck disable=SC2016 # it is for the user's shell
exec su -s /bin/sh -c 'exec "$@"' -- files sh "$@"
