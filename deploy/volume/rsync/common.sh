# shellcheck shell=sh
# This starts both ends of a pass, in the volume's root. $1 is the size of a list of files, which comes first on
# standard input. At its end, a script writes its exit code and then rsync's words to standard error.
set -u
work=$(mktemp -d)
finish() {
	echo "ended $?" >&2
	head -c 250 "$work/log" >&2
	rm -r "$work"
}
: >"$work/log"
trap finish EXIT
dd bs=64k count="$1" iflag=count_bytes,fullblock status=none >"$work/list" || exit
shift
