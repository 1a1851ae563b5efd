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
		mkdir -p -m 777 "$1"
		chown "$OWNER" "$1"
	fi
}

# only_in A B prints the files that only the first of two lists of hashes has, or has with another hash.
only_in() { awk 'FILENAME == ARGV[1] { other[$0]; next } !($0 in other) { print substr($0, 67) }' "$2" "$1"; }

# update FOLDER FILES LIST brings the files that have changed since LIST was written. Others stay as the program has them.
update() {
	mkdir -p "$(dirname "$3")" && touch "$3"
	own=$(cat /proc/sys/kernel/random/uuid)
	(cd "$2" && find . -type f -exec sha256sum {} +) >/tmp/new
	only_in "$3" /tmp/new | while IFS= read -r name; do rm -f "$1/$name"; done
	only_in /tmp/new "$3" | while IFS= read -r name; do
		make_folder "$(dirname "$1/$name")"
		# Another service may be doing the same, or reading it already.
		cp -p "$2/$name" "$1/$name.$own"
		mv "$1/$name.$own" "$1/$name"
	done
	cp /tmp/new "$3"
}

# The arguments come in fours: folder or file, a volume, a path in it, and what of the bundle goes there.
while [ $# -gt 0 ]; do
	if [ "$1" = folder ]; then
		make_folder "$2/$3"
		[ -z "$4" ] || update "$2/$3" "/.dodo/files/$4" "$2/.dodo-sent/$(echo "$3" | sha256sum | cut -c1-16)"
	elif [ ! -e "$2/$3" ]; then
		make_folder "$(dirname "$2/$3")"
		if [ -n "$4" ]; then cp "/.dodo/files/$4" "$2/$3"; else touch "$2/$3"; fi
		chmod 666 "$2/$3" && chown "$OWNER" "$2/$3"
	fi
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
