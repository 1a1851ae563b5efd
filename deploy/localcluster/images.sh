# shellcheck shell=bash disable=SC2154 # the script cluster sets the variables
# No registry can be reached from the local cluster. Each image is therefore made
# here from the real program, as conda-forge or Debian builds it, and laid out
# like its makers' image: the same user, paths, entry point and variables.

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

recipe_postgresql() {
	ref=docker.io/library/postgres:17.10
	conda postgresql=17.10
	account postgres 999 /var/lib/postgresql /var/lib/postgresql/data /var/run/postgresql
	entrypoint='["docker-entrypoint.sh"]' command='["postgres"]' signal=SIGINT
	variables='"PGDATA=/var/lib/postgresql/data"'
	script /usr/local/bin/docker-entrypoint.sh <<-'E'
		set -e
		if [ "$1" = postgres ] && [ ! -s "$PGDATA/PG_VERSION" ]; then
			echo "${POSTGRES_PASSWORD:?}" >/tmp/password
			initdb --username="$POSTGRES_USER" --pwfile=/tmp/password --encoding=UTF8
			echo "host all all all scram-sha-256" >>"$PGDATA/pg_hba.conf"
			echo "listen_addresses = '*'" >>"$PGDATA/postgresql.conf"
			echo "CREATE DATABASE $POSTGRES_DB" | postgres --single postgres
		fi
		exec "$@"
	E
}

# This is the series that Debian has.
recipe_mariadb() {
	ref=docker.io/library/mariadb:10.11.19
	debian_programs mariadb-server libc-bin -- /usr/sbin/mariadbd /usr/share/mysql \
		/usr/bin/{mariadb,mariadb-admin,mariadb-dump,mariadb-install-db,my_print_defaults,resolveip}
	account mysql 999 /var/lib/mysql /run/mysqld
	entrypoint='["docker-entrypoint.sh"]' command='["mariadbd"]'
	variables='"PATH=/usr/local/bin:/usr/sbin:/usr/bin:/bin"'
	script /usr/local/bin/docker-entrypoint.sh <<-'E'
		set -e
		case $1 in -*) set -- mariadbd "$@" ;; esac
		if [ "$1" = mariadbd ] && [ ! -d /var/lib/mysql/mysql ]; then
			mariadb-install-db --datadir=/var/lib/mysql --auth-root-authentication-method=normal --skip-test-db >/dev/null
			mariadbd --bootstrap <<-SQL
				FLUSH PRIVILEGES;
				DELETE FROM mysql.global_priv WHERE user = 'root' AND host != 'localhost';
				SET PASSWORD FOR root@localhost = PASSWORD('${MARIADB_ROOT_PASSWORD:?}');
				CREATE USER root@'%' IDENTIFIED BY '$MARIADB_ROOT_PASSWORD';
				GRANT ALL ON *.* TO root@'%' WITH GRANT OPTION;
				CREATE DATABASE $MARIADB_DATABASE;
			SQL
		fi
		exec "$@"
	E
}

recipe_valkey() {
	ref=docker.io/valkey/valkey:9.0.3
	conda valkey-server=9.0.3
	account valkey 999 /data
	command='["valkey-server"]' workdir=/data
}

recipe_gitea() {
	ref=docker.io/gitea/gitea:1.25.5-rootless
	conda gitea=1.25.5 bash
	account git 1000 /var/lib/gitea/git /var/lib/gitea /etc/gitea
	mkdir -p "$root/app/gitea" && mv "$root/usr/local/bin/gitea" "$root/app/gitea/"
	entrypoint='["/usr/local/bin/docker-entrypoint.sh"]' user=1000:1000 workdir=/var/lib/gitea
	variables='"GITEA_WORK_DIR=/var/lib/gitea", "GITEA_CUSTOM=/var/lib/gitea/custom", "GITEA_APP_INI=/etc/gitea/app.ini", "HOME=/var/lib/gitea/git"'
	script /usr/local/bin/gitea <<-'E'
		exec /app/gitea/gitea -c "$GITEA_APP_INI" "$@"
	E
	# In app.ini the last of two settings wins.
	script /usr/local/bin/docker-entrypoint.sh <<-'E'
		set -e
		mkdir -p "$HOME" "$GITEA_CUSTOM" "$(dirname "$GITEA_APP_INI")"
		[ -f "$GITEA_APP_INI" ] || printf 'RUN_USER = git\nRUN_MODE = prod\n' >"$GITEA_APP_INI"
		env | sed -n 's/^GITEA__\([a-z0-9_]*\)__\([A-Z_]*\)=/[\1]\n\2 = /p' >>"$GITEA_APP_INI"
		[ $# -gt 0 ] || set -- gitea web
		exec "$@"
	E
}

recipe_syncthing() {
	ref=docker.io/syncthing/syncthing:2.0.15
	conda syncthing=2.0.15
	ln -s /usr/local/bin/syncthing "$root/bin/syncthing"
	entrypoint='["/bin/syncthing"]'
	variables='"HOME=/var/syncthing", "STGUIADDRESS=0.0.0.0:8384", "STHOMEDIR=/var/syncthing/config"'
}

recipe_code-server() {
	ref=docker.io/codercom/code-server:4.114.0
	conda code-server=4.114.0
	account coder 1000 /home/coder
	entrypoint='["/usr/bin/entrypoint.sh", "--bind-addr", "0.0.0.0:8080", "."]' user=1000 workdir=/home/coder
	script /usr/bin/entrypoint.sh <<-'E'
		exec node /usr/local/share/code-server/out/node/entry.js "$@"
	E
}

recipe_static-site() {
	ref=docker.io/nginxinc/nginx-unprivileged:1.30.0
	conda nginx=1.30.0
	account nginx 101 /nonexistent
	command='["nginx", "-g", "daemon off;"]' user=101 signal=SIGQUIT
	mkdir -p "$root/etc/nginx/conf.d"
	cat >"$root/etc/nginx/nginx.conf" <<-E
		pid /tmp/nginx.pid;
		events {}
		http {
		$(for kind in client_body proxy fastcgi uwsgi scgi; do echo "${kind}_temp_path /tmp/$kind;"; done)
		access_log /dev/stdout;
		include /usr/local/etc/nginx/mime.types;
		include /etc/nginx/conf.d/*.conf;
		}
	E
	script /usr/local/bin/nginx <<-'E'
		exec /usr/local/sbin/nginx -e stderr -c /etc/nginx/nginx.conf "$@"
	E
}

recipe_ntfy() {
	ref=docker.io/binwiederhier/ntfy:v2.21.0
	conda ntfy=2.21.0
	entrypoint='["ntfy"]'
}

recipe_mosquitto() {
	ref=docker.io/library/eclipse-mosquitto:2.0.20
	conda mosquitto=2.0.20
	account mosquitto 1883 /var/empty /mosquitto/data
	mkdir -p "$root/usr/sbin" && ln -s /usr/local/sbin/mosquitto "$root/usr/sbin/mosquitto"
	command='["/usr/sbin/mosquitto", "-c", "/mosquitto/config/mosquitto.conf"]'
}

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
	declare -F "recipe_$1" >/dev/null || refuse "there is no image for $1; see $here/images.sh"
	echo "$tools/images/$1-$(declare -f "recipe_$1" base_root account conda unpack_debian debian_programs pack | sha256sum | cut -c1-12).tar"
}

build() {
	local app archive
	mkdir -p "$tools/images"
	local wanted=("$@")
	[ $# -gt 0 ] || mapfile -t wanted < <(sed -n 's/^recipe_\(.*\)() {.*/\1/p' "$here/images.sh")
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
