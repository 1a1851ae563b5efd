# shellcheck shell=sh disable=SC2154 # common.sh sets the variables
read -r command || exit
each_listed() { xargs -0 -r sh -c "find \"\$@\" -maxdepth 0 -type f $1" sh <"$work/list" >/dev/null 2>&1; }
# A file with a second name must not be written in place, as the two may have parted at the other end.
case $command in *--inplace*) each_listed '-links +1 -exec rm {} +' ;; esac
# These may have changed with no sign in their size or time, so they get a time that differs.
each_listed '-exec touch -c -d @0 {} +'
set -f
$command 2>"$work/log" && sync -f .
