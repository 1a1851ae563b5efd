# shellcheck shell=bash disable=SC2154 # the script cluster sets the variables
# No registry can be reached from the local cluster. Each image is therefore made
# here from the real program, as conda-forge or Debian builds it, and laid out
# like its makers' image: the same user, paths, entry point and variables.

# shellcheck source=deploy/localcluster/catalog.sh
. "$here/catalog.sh"
# shellcheck source=deploy/localcluster/catalog-soak.sh
. "$here/catalog-soak.sh"

# A recipe fills $root, and sets $ref and whatever it needs of these.
reset_recipe() {
	entrypoint=null command=null user="" workdir="" variables="" signal=SIGTERM aliases=""
}

recipe_pause() {
	ref=localhost/pause:1
	entrypoint='["sh","-c","trap exit TERM; sleep 2147483647 & wait"]'
}

recipe_hello() {
	ref=docker.io/library/busybox:1.35 aliases=1.35-musl
	command='["sh"]'
}

# Alpine has sftp-server in another folder than Debian.
recipe_files() {
	ref=docker.io/utkuozdemir/pv-migrate-sshd:v3.6.1
	debian_programs rsync openssh-sftp-server libc-bin -- /usr/bin/{rsync,scp} /usr/lib/openssh/sftp-server
	mv "$root/usr/lib/openssh" "$root/usr/lib/ssh"
}

recipe_restic() {
	ref=docker.io/restic/restic:0.18.1
	conda restic=0.18.1
}

recipe_traefik() {
	ref=docker.io/library/traefik:v3.7.1
	conda traefik=3.7.1
	entrypoint='["/entrypoint.sh"]' command='["traefik"]'
	script /entrypoint.sh <<-'E'
		case $1 in -*) exec traefik "$@" ;; esac
		exec "$@"
	E
}

recipe_cluster-dns() {
	ref=localhost/coredns:1
	cp "$tools/bin/coredns" "$root/bin/"
	entrypoint='["coredns"]'
}

# It forwards ports 80 and 443 to the Service that its argument names.
recipe_servicelb() {
	ref=localhost/servicelb:1
	cp /usr/sbin/nft "$root/bin/"
	ldd /usr/sbin/nft | grep -o '/[^ ]*' | xargs cp -L --parents -t "$root"
	entrypoint='["/forward"]'
	script /forward <<-'E'
		until service=$(nslookup -type=a "$1" | sed -n 's/^Address: //p' | grep .); do sleep 0.3; done
		set -e
		sysctl -w net.ipv4.ip_forward=1
		nft "table ip lb {
		chain in { type nat hook prerouting priority -100; tcp dport { 80, 443 } dnat to $service; }
		chain out { type nat hook postrouting priority 100; ip daddr $service masquerade; }
		}"
		touch /tmp/forwarding
		exec sleep 2147483647
	E
}

# The version that the catalogue asks for. Only the next patch release is served as a Go module, and it takes that name.
metallb_version=0.16.1

metallb_part() {
	ref=quay.io/metallb/$1:v$metallb_version
	build_parts
	cp "$parts/$1" "$root/"
	entrypoint="[\"/$1\"]"
}

recipe_metallb-controller() { metallb_part controller; }
recipe_metallb-speaker() { metallb_part speaker; }

# account NAME ID HOME [FOLDER...] adds a user who owns those folders.
account() {
	local folder
	echo "$1:x:$2:$2::$3:/bin/sh" >>"$root/etc/passwd"
	echo "$1:x:$2:" >>"$root/etc/group"
	for folder in "${@:3}"; do mkdir -p "$root$folder" && chown "$2:$2" "$root$folder"; done
}

# busybox and this machine's C library, which conda-forge's programs and name lookups need.
base_root() {
	local applet
	mkdir -p "$root"/{bin,etc,tmp,usr/bin} && chmod 755 "$root" && chmod 1777 "$root/tmp"
	cp "$(command -v busybox)" "$root/bin/"
	for applet in $(busybox --list); do [ -e "$root/bin/$applet" ] || ln -s busybox "$root/bin/$applet"; done
	ln -s /bin/busybox "$root/usr/bin/env"
	dpkg -L libc6 | grep -E '/lib[^/]*(/[^/]*-linux-gnu)?/[^/]*\.so\.[0-9]+$' | xargs cp -L --parents -t "$root"
	echo 'root:x:0:0::/root:/bin/sh' >"$root/etc/passwd"
	echo 'root:x:0:' >"$root/etc/group"
}

conda() {
	micromamba create -y -q --always-copy -p "$root/usr/local" --relocate-prefix /usr/local -c conda-forge "$@" >/dev/null
	rm -rf "$root"/usr/local/{conda-meta,include,man,share/doc,share/man} "$root"/usr/local/lib/*.a
}

# unpack_debian FOLDER PACKAGE... unpacks Debian's packages with all that they depend on, and runs none of their scripts.
unpack_debian() {
	local debs deb
	debs=$(mktemp -d "$tools/debs.XXXX")
	touch "$debs/status"
	apt-get install -y -qq --download-only --no-install-recommends -o APT::Sandbox::User=root -o Debug::NoLocking=1 \
		-o "Dir::State::status=$debs/status" -o "Dir::Cache::archives=$debs" -o Dir::Cache::pkgcache= "${@:2}" >/dev/null
	for deb in "$debs"/*.deb; do dpkg --fsys-tarfile "$deb" | tar -x -C "$1" --exclude=./usr/share/{doc,man,locale} --keep-directory-symlink; done
	rm -r "$debs"
}

debian() { unpack_debian "$root" "$@"; }

# debian_programs PACKAGE... -- PATH... takes only some paths of those packages, with the libraries that they need.
debian_programs() {
	local work packages=()
	while [ "$1" != -- ]; do packages+=("$1") && shift; done
	shift
	work=$(mktemp -d "$tools/debian.XXXX")
	unpack_debian "$work" "${packages[@]}"
	local path needed=()
	for path in "$@"; do
		needed+=("$path")
		mapfile -t -O ${#needed[@]} needed < <(chroot "$work" /usr/bin/ld.so --list "$path" 2>/dev/null | grep -o '/[^ ]*' || true)
	done
	# A link among these may lead anywhere in that tree, so it is followed from within.
	cp "$(command -v busybox)" "$work/"
	chroot "$work" /busybox tar -ch "${needed[@]}" 2>/dev/null | tar -x -C "$root" --keep-directory-symlink
	rm -r "$work"
}

# debian_suite SUITE FOLDER PACKAGE... unpacks only those packages, from a newer Debian than this machine's.
debian_suite() {
	local work deb archive=debian
	work=$(mktemp -d "$tools/suite.XXXX")
	[[ $1 != *-security ]] || archive=debian-security
	echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/$archive $1 main" >"$work/sources.list"
	mkdir -p "$work/lists/partial" "$2"
	local apt=(apt-get -qq -o APT::Sandbox::User=root -o "Dir::Etc::sourcelist=$work/sources.list" -o Dir::Etc::sourceparts=-
		-o "Dir::State::lists=$work/lists" -o Dir::State::status=/dev/null -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache=)
	"${apt[@]}" update
	(cd "$work" && "${apt[@]}" download "${@:3}")
	for deb in "$work"/*.deb; do dpkg -x "$deb" "$2"; done
	rm -r "$work"
}

# script PATH makes standard input a shell script in the image.
script() {
	mkdir -p "$root$(dirname "$1")"
	{ echo '#!/bin/sh' && cat; } >"$root$1"
	chmod 755 "$root$1"
}

# pack FILE writes $root as an image archive.
pack() {
	local work
	work=$(mktemp -d "$1.XXXX")
	[[ $variables == *'"PATH='* ]] || variables="\"PATH=/usr/local/bin:/usr/bin:/bin\" ${variables:+, $variables}"
	tar -C "$root" --numeric-owner --xattrs --xattrs-include security.capability -cf "$work/layer.tar" .
	cat >"$work/config.json" <<-E
		{"architecture": "$(dpkg --print-architecture)", "os": "linux",
		"config": {"Env": [$variables],
		"Entrypoint": $entrypoint, "Cmd": $command, "User": "$user", "WorkingDir": "$workdir", "StopSignal": "$signal"},
		"rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum <"$work/layer.tar" | cut -d' ' -f1)"]}}
	E
	echo "[{\"Config\": \"config.json\", \"RepoTags\": [\"$ref\"${aliases:+, \"${ref%:*}:$aliases\"}], \"Layers\": [\"layer.tar\"]}]" >"$work/manifest.json"
	tar -C "$work" -cf "$work/image.tar" manifest.json config.json layer.tar
	mv "$work/image.tar" "$1"
	rm -r "$work"
}

import() {
	nsenter -t "$(pid)" -m -n -p -- ctr -n k8s.io images import - <"$1" >/dev/null
	[ ! -d "$dir-second" ] || (use_dir "$dir-second" && import "$1")
}

# Images are kept with the tools, by the text of their recipe.
archive_of() {
	declare -F "recipe_$1" >/dev/null || refuse "there is no image for $1; see $here/catalog.sh"
	local texts=("recipe_$1" base_root account conda unpack_debian debian_programs pack)
	mapfile -t -O ${#texts[@]} texts < <(declare -f "recipe_$1" | grep -owE 'add_gosu|debian_suite|php_with|from_go|from_npm')
	echo "$tools/images/$1-$(declare -f "${texts[@]}" | sha256sum | cut -c1-12).tar"
}

build() {
	local app archive
	mkdir -p "$tools/images"
	local wanted=("$@")
	[ $# -gt 0 ] || mapfile -t wanted < <(sed -n 's/^recipe_\(.*\)() {.*/\1/p' "$here"/{images,catalog}.sh)
	for app in "${wanted[@]}"; do
		archive=$(archive_of "$app")
		[ ! -f "$archive" ] || continue
		root=$(mktemp -d "$tools/images/root.XXXX")
		reset_recipe && base_root
		"recipe_$app"
		pack "$archive"
		rm -r "$root"
	done
}

load() {
	local app
	build "$@"
	for app in "$@"; do import "$(archive_of "$app")"; done
	[[ " $* " != *" builder "* ]] || load_mirror
}

image() {
	ref=$1 root=$2
	reset_recipe
	pack "$dir/image.$$.tar"
	import "$dir/image.$$.tar"
	[ ! -f "$dir/log/mirror.log" ] || publish "$dir/image.$$.tar"
	rm "$dir/image.$$.tar"
}

program() {
	root=$(mktemp -d "$dir/root.XXXX")
	base_root
	conda "${@:2}"
	image "$1" "$root"
	rm -r "$root"
}
