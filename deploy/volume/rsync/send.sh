# shellcheck shell=sh disable=SC2154 # common.sh sets the variables
# rsync takes this for ssh. It says what the other end is to run, and then joins rsync to the script's own streams.
# That takes dd, as the cat of busybox locks a pipe while it waits for its input.
cat >"$work/shell" <<'E'
shift
echo "$@" >&4
exec 5<&0
dd bs=256k status=none <&5 >&4 &
dd bs=256k status=none <&3
kill $! 2>/dev/null || true
E
use_list=$1
shift
rsync "$@" --from0 "$use_list=$work/list" --blocking-io -e "sh $work/shell" ./ other:./ 3<&0 4>&1 </dev/null >"$work/log" 2>&1
