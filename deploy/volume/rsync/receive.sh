# shellcheck shell=sh disable=SC2154 # common.sh sets the variables
# The listed files may have changed with no sign in their size or time, so they get a time that differs. One that has a
# second name must not be written in place, as the two may have parted at the other end.
xargs -0 -r sh -c 'find "$@" -maxdepth 0 -type f \( -links +1 -delete -o -exec touch -c -d @0 {} + \)' sh \
	<"$work/list" >/dev/null 2>&1
read -r command || exit
set -f
$command 2>"$work/log" && sync -f .
