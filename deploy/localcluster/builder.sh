# shellcheck shell=bash disable=SC2154,SC2034 # the script cluster sets the variables, and images.sh reads a recipe's
# What builds need: BuildKit, and a mirror with the images that dodo's own Dockerfiles start from.

# To network policy this address is on the internet, as a real registry's is.
mirror_ip=203.0.113.80
mirror=$tools/mirror
# The mirror has one version of each package, so those that a test names by version are pinned.
npm_packages="pg@8 xtend@4.0.2 pnpm@10.34.10 yarn@1 @yarnpkg/cli-dist@4.19.0"
base_images=(hello static-site golang debian node python uv php composer hugo)

recipe_builder() {
	ref=docker.io/moby/buildkit:v0.35.1-rootless
	# Without the Kubernetes libraries of dodo's, little of this is in Go's cache.
	CGO_ENABLED=0 go build -C "$here/buildkit" -buildvcs=false -ldflags -w -o "$root/usr/bin/" tool
	debian_programs runc uidmap libc-bin -- /usr/sbin/runc /usr/bin/newuidmap /usr/bin/newgidmap
	mv "$root/usr/sbin/runc" "$root/usr/bin/buildkit-runc"
	# Alpine's have file capabilities, where Debian's are setuid.
	chmod 755 "$root"/usr/bin/new[ug]idmap
	setcap cap_setuid=ep "$root/usr/bin/newuidmap"
	setcap cap_setgid=ep "$root/usr/bin/newgidmap"
	account user 1000 /home/user /run/user/1000 /home/user/.local{,/tmp,/share,/share/buildkit} /home/user/.config/buildkit
	echo user:100000:65536 | tee "$root/etc/subuid" >"$root/etc/subgid"
	cat >"$root/home/user/.config/buildkit/buildkitd.toml" <<-E
		registry."docker.io".mirrors = ["$mirror_ip:5000"]
		registry."ghcr.io".mirrors = ["$mirror_ip:5000"]
		registry."$mirror_ip:5000".http = true
	E
	entrypoint='["rootlesskit", "buildkitd"]' user=1000:1000
	variables='"HOME=/home/user", "USER=user", "XDG_RUNTIME_DIR=/run/user/1000", "TMPDIR=/home/user/.local/tmp",
		"BUILDKIT_HOST=unix:///run/user/1000/buildkit/buildkitd.sock"'
}

recipe_golang() {
	ref=docker.io/library/golang:1.26-trixie
	mkdir -p "$root"/{usr/local/go,go,etc/ssl/certs}
	tar -C "$(go env GOROOT)" -c --exclude testdata --exclude '*_test.go' --exclude ./src/cmd ./{VERSION,go.env,bin,lib,pkg,src} |
		tar -C "$root/usr/local/go" -x
	cp /etc/ssl/certs/ca-certificates.crt "$root/etc/ssl/certs/"
	variables='"PATH=/go/bin:/usr/local/go/bin:/usr/local/bin:/usr/bin:/bin", "GOPATH=/go", "GOTOOLCHAIN=local"' workdir=/go
}

recipe_debian() { ref=docker.io/library/debian:trixie-slim; }

recipe_node() {
	ref=docker.io/library/node:24 aliases=24-slim
	conda nodejs=24
	account node 1000 /home/node
	command='["node"]'
	variables="\"NPM_CONFIG_REGISTRY=http://$mirror_ip:5000/npm\", \"NPM_CONFIG_AUDIT=false\", \"NPM_CONFIG_UPDATE_NOTIFIER=false\""
}

# Debian's wheels of setuptools and wheel are all that pip and uv can install.
recipe_python() {
	ref=docker.io/library/python:3.13 aliases=3.13-slim
	conda python=3.13 pip
	debian_programs python3-setuptools-whl python3-wheel-whl -- /usr/share/python-wheels
	command='["python3"]'
	variables='"PIP_NO_INDEX=1", "PIP_FIND_LINKS=/usr/share/python-wheels", "UV_OFFLINE=1", "UV_FIND_LINKS=/usr/share/python-wheels"'
}

recipe_uv() {
	ref=ghcr.io/astral-sh/uv:0.12
	conda uv=0.12
	mv "$root"/usr/local/bin/uv{,x} "$root/"
	rm -r "${root:?}/usr/local"
}

# Debian has PHP 8.2, which takes the name of 8.4. The makers' image has Debian's Apache too.
recipe_php() {
	ref=docker.io/library/php:8.4-apache
	debian apache2 libapache2-mod-php php-cli php-mbstring
	account www-data 33 /var/www /var/www/html /run/apache2 /run/lock/apache2 /var/log/apache2
	ln -sfn /run "$root/var/run" && ln -sfn /run/lock "$root/var/lock"
	ln -s php8.2 "$root/usr/bin/php"
	cp --parents /etc/ssl/certs/ca-certificates.crt "$root"
	local name
	for name in cli apache2; do cp "$root"/usr/share/php8.2-*/*/{phar,mbstring,iconv,ctype}.ini "$root/etc/php/8.2/$name/conf.d/" 2>/dev/null || true; done
	for name in mpm_prefork authz_core authz_host alias dir env mime php8.2; do
		ln -sr "$root/etc/apache2/mods-available/$name".* "$root/etc/apache2/mods-enabled/"
	done
	ln -sr "$root/etc/apache2/sites-available/000-default.conf" "$root/etc/apache2/sites-enabled/"
	ln -s /dev/stdout "$root/var/log/apache2/access.log" && ln -s /dev/stderr "$root/var/log/apache2/error.log"
	rm -f "$root/var/www/html/index.html"
	command='["apache2-foreground"]' workdir=/var/www/html signal=SIGWINCH
	variables='"PATH=/usr/local/bin:/usr/sbin:/usr/bin:/bin"'
	script /usr/local/bin/apache2-foreground <<-'E'
		. /etc/apache2/envvars
		exec apache2 -DFOREGROUND "$@"
	E
}

# The makers' image has it as one file, and Debian as a script with its libraries. So that file unpacks those.
recipe_composer() {
	ref=docker.io/library/composer:2
	local all=$root/all
	mkdir "$all" && unpack_debian "$all" composer
	mv "$all/usr/bin/composer" "$all/usr/lib/composer.php"
	script /usr/bin/composer <<-'E'
		tail -n +4 "$0" | tar -xz -C /usr
		exec php -d include_path=/usr/share/php /usr/lib/composer.php "$@"
	E
	tar -cz -C "$all/usr" share/php lib/composer.php >>"$root/usr/bin/composer"
	rm -r "$all"
}

recipe_hugo() {
	ref=ghcr.io/gohugoio/hugo:v0.162.1
	conda hugo=0.162.1
	account hugo 1000 /var/hugo /project
	entrypoint='["hugo"]' user=hugo:hugo workdir=/project
}

# publish ARCHIVE gives the mirror an image that pack has made.
publish() {
	local names name blobs part digest described=()
	mkdir -p "$mirror/blobs"
	for part in config.json layer.tar; do
		digest=$(tar -xOf "$1" "$part" | tee "$mirror/blobs/new.$$" | sha256sum | cut -d' ' -f1)
		described+=("\"digest\": \"sha256:$digest\", \"size\": $(stat -c %s "$mirror/blobs/new.$$")")
		mv "$mirror/blobs/new.$$" "$mirror/blobs/sha256:$digest"
	done
	local manifest="{\"schemaVersion\": 2, \"mediaType\": \"application/vnd.oci.image.manifest.v1+json\",
		\"config\": {\"mediaType\": \"application/vnd.oci.image.config.v1+json\", ${described[0]}},
		\"layers\": [{\"mediaType\": \"application/vnd.oci.image.layer.v1.tar\", ${described[1]}}]}"
	names=$(tar -xOf "$1" manifest.json | sed 's/.*"RepoTags": \[\([^]]*\)\].*/\1/; s/[",]/ /g')
	for name in $names; do
		name=${name#*/}
		blobs=$mirror/v2/${name%:*}/blobs
		mkdir -p "${blobs%blobs}manifests" && ln -sfn "$mirror/blobs" "$blobs"
		printf %s "$manifest" | tee "${blobs%blobs}manifests/${name##*:}" \
			>"${blobs%blobs}manifests/sha256:$(printf %s "$manifest" | sha256sum | cut -d' ' -f1)"
	done
}

pack_npm_packages() {
	[ "$(cat "$mirror/npm/packages" 2>/dev/null)" != "$npm_packages" ] || return 0
	local work
	work=$(mktemp -d "$tools/npm.XXXX")
	micromamba create -y -q -p "$work/node" -c conda-forge nodejs=24 >/dev/null
	rm -rf "$mirror/npm" && mkdir -p "$mirror/npm"
	(
		PATH=$work/node/bin:$PATH
		cd "$work" || exit
		# shellcheck disable=SC2086 # a list of words
		npm install --prefix . --silent --ignore-scripts --force $npm_packages
		node -p 'Object.entries(require("./package-lock.json").packages).slice(1).map(([path, p]) => path.replace(/.*node_modules\//, "") + "@" + p.version).join(" ")' |
			xargs npm pack --silent --pack-destination "$mirror/npm" >/dev/null
	)
	echo "$npm_packages" >"$mirror/npm/packages"
	rm -r "$work"
}

# fill_mirror needs the network, unless it has run before.
fill_mirror() {
	local app archive
	build builder "${base_images[@]}"
	build_parts
	pack_npm_packages
	for app in "${base_images[@]}"; do
		archive=$(archive_of "$app")
		[ ! -f "$mirror/$(basename "$archive").published" ] || continue
		publish "$archive"
		touch "$mirror/$(basename "$archive").published"
	done
}

# The mirror runs among the node's processes, and so ends with them.
load_mirror() {
	fill_mirror
	[ -z "$(inside ip route show table local "$mirror_ip")" ] || return 0
	# As an interface's address, dodo would close it to pods with the rest of its machine.
	inside ip route add local "$mirror_ip" dev lo
	nsenter -t "$(pid)" -n -p -- setsid -f "$parts/mirror" "$mirror_ip:5000" "$mirror" </dev/null >"$dir/log/mirror.log" 2>&1
	retry inside busybox wget -q -O /dev/null "http://$mirror_ip:5000/v2/"
}
