# shellcheck shell=bash disable=SC2154,SC2034 # the script cluster sets the variables, and images.sh reads a recipe's
# The recipes of the catalogue's images that only `make soak` makes. images.sh says what a recipe is.

recipe_actual() {
	ref=docker.io/actualbudget/actual-server:26.9.0
	# Its makers' image lacks the second package, which is the client that the test uses.
	from_npm /app "@actual-app/sync-server@26.9.0 @actual-app/api@26.9.0" better-sqlite3
	ln -s node_modules/@actual-app/sync-server/build/app.js "$root/app/app.js"
	account actual 1001 /home/actual /data
	command='["node", "app.js"]' workdir=/app variables='"NODE_ENV=production"'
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

recipe_jupyterlab() {
	ref=quay.io/jupyter/base-notebook:lab-4.6.4
	conda jupyterlab=4.6.4 python=3.13 bash
	mkdir -p "$root"/{opt,etc/jupyter} && ln -s /usr/local "$root/opt/conda" && ln -s /usr/local/bin/bash "$root/bin/bash"
	account jovyan 1000 /home/jovyan
	printf 'c.ServerApp.ip = ""\nc.ServerApp.open_browser = False\n' >"$root/etc/jupyter/jupyter_server_config.py"
	command='["start-notebook.py"]' user=1000 workdir=/home/jovyan variables='"HOME=/home/jovyan", "SHELL=/bin/bash"'
	script /usr/local/bin/start-notebook.py <<-'E'
		exec jupyter lab "$@"
	E
}

recipe_mailpit() {
	ref=docker.io/axllent/mailpit:v1.33.1
	from_go /mailpit github.com/axllent/mailpit@v1.33.1 . 'npm install --no-package-lock --loglevel error --ignore-scripts >/dev/null && npm run --silent package'
	entrypoint='["/mailpit"]'
}

recipe_mediawiki() {
	php_with sqlite3 intl xml curl
	ref=docker.io/library/mediawiki:1.43.14
	local all=$root/all site=$root/var/www/html
	debian_suite trixie-security "$all" mediawiki mediawiki-classes
	cp -a "$all/usr/share/mediawiki/." "$site"
	rm "$site"/{LocalSettings.php,config,extensions,images,includes/PlatformSettings.php}
	mv "$site/extensions-core" "$site/extensions" && mv "$all/var/lib/mediawiki/images" "$site/" && rm -r "$all"
	mkdir -p "$site/cache" "$root/var/www/data" && chown -R 33:33 "$site"/{cache,images} "$root/var/www/data"
	cat >"$root/etc/apache2/conf-enabled/short-url.conf" <<-'E'
		<Directory /var/www/html>
		RewriteEngine On
		RewriteCond expr "! -e '%{REQUEST_FILENAME}'"
		RewriteRule ^ /index.php [END]
		</Directory>
	E
}

recipe_miniflux() {
	ref=docker.io/miniflux/miniflux:2.3.5
	from_go /usr/bin/miniflux miniflux.app/v2@v2.3.5 .
	command='["/usr/bin/miniflux"]' user=65534 variables='"LISTEN_ADDR=0.0.0.0:8080"'
}

recipe_n8n() {
	ref=docker.io/n8nio/n8n:2.40.7
	from_npm /usr/local/lib/n8n n8n@2.40.7 sqlite3
	ln -s ../n8n/node_modules/n8n "$root/usr/local/lib/node_modules/n8n"
	ln -s ../lib/node_modules/n8n/bin/n8n "$root/usr/local/bin/n8n"
	account node 1000 /home/node /home/node/.n8n
	entrypoint='["/docker-entrypoint.sh"]' user=node workdir=/home/node variables='"NODE_ENV=production"'
	script /docker-entrypoint.sh <<-'E'
		exec n8n "$@"
	E
}

recipe_node-red() {
	ref=docker.io/nodered/node-red:5.0.7
	from_npm /usr/src/node-red node-red@5.0.7
	account node-red 1000 /usr/src/node-red /data
	entrypoint='["./entrypoint.sh"]' user=node-red workdir=/usr/src/node-red
	variables='"NODE_PATH=/usr/src/node-red/node_modules:/data/node_modules", "FLOWS=flows.json"'
	script /usr/src/node-red/entrypoint.sh <<-'E'
		exec node node_modules/node-red/red.js --userDir /data "$FLOWS" "$@"
	E
}

recipe_radicale() {
	ref=ghcr.io/kozea/radicale:3.8.3
	conda python=3.13 requests python-dateutil pytz
	debian_suite forky "$root" python3-{radicale,defusedxml,passlib,pika,vobject}
	echo /usr/lib/python3/dist-packages >"$root/usr/local/lib/python3.13/site-packages/debian.pth"
	mkdir -p "$root/app/bin" && ln -s /usr/local/bin/python "$root/app/bin/python"
	echo 'import runpy; runpy.run_module("radicale", run_name="__main__")' >"$root/app/bin/radicale"
	account radicale 1000 /var/lib/radicale
	entrypoint='["/app/bin/python", "/app/bin/radicale"]' command='["--hosts", "0.0.0.0:5232,[::]:5232"]' user=radicale workdir=/app
}

recipe_syncthing() {
	ref=docker.io/syncthing/syncthing:2.0.15
	conda syncthing=2.0.15
	ln -s /usr/local/bin/syncthing "$root/bin/syncthing"
	entrypoint='["/bin/syncthing"]'
	variables='"HOME=/var/syncthing", "STGUIADDRESS=0.0.0.0:8384", "STHOMEDIR=/var/syncthing/config"'
}

recipe_victoria-metrics() {
	ref=docker.io/victoriametrics/victoria-metrics:v1.151.0
	from_go /victoria-metrics-prod github.com/VictoriaMetrics/VictoriaMetrics@v1.151.0 ./app/victoria-metrics
	entrypoint='["/victoria-metrics-prod"]'
}

# Its makers publish images only of the newest series, which only Debian's testing suite has.
recipe_wordpress() {
	php_with mysql curl xml
	ref=docker.io/library/wordpress:7.1.3-apache
	entrypoint='["docker-entrypoint.sh"]'
	local all=$root/all site=$root/usr/src/wordpress
	debian_suite forky "$all" wordpress wordpress-theme-twentytwentyfive libphp-phpmailer php-getid3 libjs-{cropper,jquery-ui,lodash,underscore}
	rm "$all"/usr/share/wordpress/{.htaccess,wp-config.php}
	mkdir -p "$root/usr/src" && cp -rL "$all/usr/share/wordpress" "$site" && rm -r "$all"
	cat >"$site/.htaccess" <<-'E'
		SetEnvIf Authorization (.+) HTTP_AUTHORIZATION=$1
		RewriteEngine On
		RewriteCond expr "! -e '%{REQUEST_FILENAME}'"
		RewriteRule ^ /index.php [END]
	E
	cat >"$site/wp-config-docker.php" <<-'E'
		<?php
		$defaults = ['DB_HOST' => 'mysql', 'DB_NAME' => 'wordpress', 'DB_USER' => '', 'DB_PASSWORD' => '', 'DB_CHARSET' => 'utf8mb4', 'DB_COLLATE' => ''];
		foreach ($defaults as $name => $default) define($name, getenv("WORDPRESS_$name") ?: $default);
		$table_prefix = getenv('WORDPRESS_TABLE_PREFIX') ?: 'wp_';
		if (str_contains($_SERVER['HTTP_X_FORWARDED_PROTO'] ?? '', 'https')) $_SERVER['HTTPS'] = 'on';
		eval(getenv('WORDPRESS_CONFIG_EXTRA') ?: '');
		defined('ABSPATH') || define('ABSPATH', __DIR__ . '/');
		require_once ABSPATH . 'wp-settings.php';
	E
	script /usr/local/bin/docker-ensure-installed.sh <<-'E'
		set -e
		if [ ! -e index.php ]; then
			cp -R /usr/src/wordpress/. .
			[ "$(id -u)" != 0 ] || chown -R www-data:www-data .
		fi
		if [ ! -s wp-config.php ] && env | grep -q ^WORDPRESS_; then cp wp-config-docker.php wp-config.php; fi
		exec "$@"
	E
	script /usr/local/bin/docker-entrypoint.sh <<-'E'
		case $1 in apache2*) exec docker-ensure-installed.sh "$@" ;; esac
		exec "$@"
	E
}

# php_with EXTENSION... starts from PHP's image with Apache, and adds Debian's packages of those extensions.
php_with() {
	local ini
	recipe_php
	debian "${@/#/php8.2-}"
	# The order of their names is that in which they must load.
	for ini in "$root"/usr/share/php8.2-*/*/*.ini; do
		ini=${ini#"$root"}
		cp "$root$ini" "$root/etc/php/8.2/cli/conf.d/$(sed -n 's/^; priority=//p' "$root$ini" | grep . || echo 20)-${ini##*/}"
	done
	rm -f "$root"/etc/php/8.2/{cli,apache2}/conf.d/[a-z]*.ini
	cp "$root"/etc/php/8.2/cli/conf.d/* "$root/etc/php/8.2/apache2/conf.d/"
	printf 'display_errors = Off\nlog_errors = On\n' >"$root/etc/php/8.2/apache2/conf.d/errors.ini"
	ln -sr "$root"/etc/apache2/mods-available/{rewrite,setenvif}.load "$root/etc/apache2/mods-enabled/"
	printf '<Directory /var/www/>\nOptions -Indexes\nAllowOverride All\n</Directory>\n' >"$root/etc/apache2/conf-enabled/php.conf"
}

# from_go PATH MODULE PACKAGE [COMMAND] builds a program of that module, after a command that may use Node.js.
from_go() {
	local work module
	work=$(mktemp -d "$tools/go.XXXX")
	module=$(cd "$work" && go mod download -json "$2" | sed -n 's/.*"Dir": "\(.*\)",/\1/p')
	cp -rT --no-preserve=mode "$module" "$work/module"
	if [ $# -gt 3 ]; then
		micromamba create -y -q -p "$work/node" -c conda-forge nodejs=24 >/dev/null
		(cd "$work/module" && PATH=$work/node/bin:$PATH sh -c "$4")
	fi
	CGO_ENABLED=0 go build -C "$work/module" -mod=mod -trimpath -buildvcs=false -ldflags -w -o "$root$1" "$3"
	rm -r "$work"
}

# from_npm FOLDER PACKAGES [ADDON...] installs Node.js and those packages. No package's script runs, as some would
# download programs from elsewhere, so the addons that come without a binary are compiled.
from_npm() {
	local node addon
	conda nodejs=24
	node=$(mktemp -d "$tools/npm.XXXX")
	micromamba create -y -q -p "$node/node" -c conda-forge nodejs=24 >/dev/null
	mkdir -p "$root$1"
	(
		PATH=$node/node/bin:$PATH
		# shellcheck disable=SC2086 # a list of words
		npm install --prefix "$root$1" --loglevel error --ignore-scripts --no-audit --no-fund $2 >/dev/null
		for addon in "${@:3}"; do
			CPATH=$node/node/include CFLAGS="-O0 -w" CXXFLAGS="-O0 -w" \
				node "$node/node/lib/node_modules/npm/node_modules/node-gyp/bin/node-gyp.js" rebuild \
				--release --silent --nodedir "$node/node" -C "$root$1/node_modules/$addon" >/dev/null
		done
	)
	find "$root$1" -type f \( -name '*s.map' -o -name '*.d.ts' -o -name '*.d.[cm]ts' \) -delete
	rm -r "$node"
}
