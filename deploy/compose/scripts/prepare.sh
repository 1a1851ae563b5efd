#!/bin/sh
# shellcheck disable=SC2154 # lookup.sh comes before this
trap 'exit 1' TERM
sed "s/^search /search $APP.$domain /" /etc/resolv.conf >/.dodo/resolv.conf
mkdir -p /.dodo/bin /.dodo/files
cp -f /bin/busybox /.dodo/busybox
/.dodo/busybox --install -s /.dodo/bin
if [ -f /bundle/files.tgz ]; then
	tar -xzmf /bundle/files.tgz -C /.dodo/files
	chown -R "$OWNER" /.dodo/files
fi

# Nobody knows as which user the program runs, so any may write to a new folder.
make_folder() {
	if [ ! -e "$1" ]; then
		make_folder "$(dirname "$1")"
		mkdir -p "$1"
		chmod 777 "$1"
		chown "$OWNER" "$1"
	fi
}

# only_in A B prints the files that only the first of two lists of hashes has, or has with another hash.
only_in() { awk 'FILENAME == ARGV[1] { other[$0]; next } !($0 in other) { print substr($0, 67) }' "$2" "$1"; }

# is_untouched FOLDER NAME LIST... succeeds if a file is missing, or is as one of the lists has it.
is_untouched() {
	[ -e "$1/$2" ] || return 0
	hashed=$(cd "$1" && sha256sum "$2") && shift 2 && grep -qxF "$hashed" "$@"
}

# update FOLDER FILES LIST brings the files that have changed since LIST was written. It never replaces or deletes one
# that the program, or its user, has written to; the new version then goes beside it.
update() {
	mkdir -p "$(dirname "$3")" && touch "$3"
	own=$(cat /proc/sys/kernel/random/uuid)
	(cd "$2" && find . -type f -exec sha256sum {} +) >/tmp/new
	only_in "$3" /tmp/new | while IFS= read -r name; do
		if [ ! -e "$2/$name" ] && is_untouched "$1" "$name" "$3"; then rm -f "$1/$name"; fi
	done
	only_in /tmp/new "$3" | while IFS= read -r name; do
		to=$1/$name
		if ! is_untouched "$1" "$name" "$3" /tmp/new; then
			[ -s "$2/$name" ] || continue
			to=$to.sent
		fi
		make_folder "$(dirname "$to")"
		# Another service may be doing the same, or reading it already.
		cp -p "$2/$name" "$to.$own"
		[ -s "$to.$own" ] || chmod 666 "$to.$own"
		mv "$to.$own" "$to"
	done
	cp /tmp/new "$3"
}

# The arguments come in fours: a volume, a folder in it, what of the bundle goes there, and a name for that mount.
while [ $# -gt 0 ]; do
	make_folder "$1/$2"
	[ -z "$3" ] || update "$1/$2" "/.dodo/files/$3" "$1/.dodo-sent/$4"
	shift 4
done

# Both names must agree, as a cache may still have the address of the pod before.
is_there() {
	signal=$(addresses "${1#*=}" | head -n 1)
	[ -n "$signal" ] && addresses "${1%=*}.$APP" | grep -qxF "$signal"
}
for pair in ${DODO_AWAIT:-}; do
	is_there "$pair" || echo "waiting for ${pair%=*}"
	until is_there "$pair"; do sleep 0.5; done
done
write_hosts
