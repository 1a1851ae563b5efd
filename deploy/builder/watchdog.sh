#!/bin/sh
# It runs beside BuildKit as root, where no build can end it, and it ends BuildKit: when /tmp/until has passed, which
# dodo writes, and when the cache is over its limit, which few kinds of volume enforce. Its exit code tells which.
limit=$1
now() { date +%s; }
used_on_disk() { df -Pk /cache | awk 'NR == 2 { print $3 }'; }
end() {
	# shellcheck disable=SC2086 # a list of process IDs
	kill -9 $builder 2>/dev/null
	exit "$1"
}
[ -f /tmp/until ] || echo $(($(now) + 900)) >/tmp/until
until builder=$(pidof rootlesskit) || [ "$(now)" -gt "$(cat /tmp/until)" ]; do sleep 0.2; done

measure_at=0 measure_by=0
while [ "$(now)" -le "$(cat /tmp/until)" ] && pidof rootlesskit >/dev/null; do
	# Counting files is slow, so it waits until the whole disk has grown by as much as the cache has left. As others
	# may free room there meanwhile, it also runs for about a thirtieth of the time.
	if [ "$(used_on_disk)" -ge "$measure_at" ] || [ "$(now)" -gt "$measure_by" ]; then
		before=$(used_on_disk) began=$(now)
		size=$(du -sk /cache 2>/dev/null | cut -f1)
		[ "${size:-0}" -le "$limit" ] || end 3
		measure_at=$((before + limit - ${size:-0})) measure_by=$(($(now) + 10 + 30 * ($(now) - began)))
	fi
	sleep 1
done
end 0
