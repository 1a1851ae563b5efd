# shellcheck shell=bash disable=SC2154,SC2034 # the script cluster sets the variables, and images.sh reads a recipe's
# The recipes of the catalogue's images that every run of the tests makes. images.sh says what a recipe is.

recipe_postgresql() {
	ref=docker.io/library/postgres:17.10
	conda postgresql=17.10
	account postgres 999 /var/lib/postgresql /var/lib/postgresql/data /var/run/postgresql
	entrypoint='["docker-entrypoint.sh"]' command='["postgres"]' signal=SIGINT
	variables='"PGDATA=/var/lib/postgresql/data"'
	add_gosu
	script /usr/local/bin/docker-entrypoint.sh <<-'E'
		set -e
		case $1 in -*) set -- postgres "$@" ;; esac
		[ "$1" = postgres ] || exec "$@"
		if [ "$(id -u)" = 0 ]; then
			mkdir -p "$PGDATA" && chown -R postgres "$PGDATA" && chmod 700 "$PGDATA"
			exec gosu postgres "$0" "$@"
		fi
		if [ ! -s "$PGDATA/PG_VERSION" ]; then
			: "${POSTGRES_USER:=postgres}" "${POSTGRES_DB:=$POSTGRES_USER}"
			echo "${POSTGRES_PASSWORD:?}" >/tmp/password
			initdb --username="$POSTGRES_USER" --pwfile=/tmp/password --encoding=UTF8
			echo "host all all all scram-sha-256" >>"$PGDATA/pg_hba.conf"
			echo "listen_addresses = '*'" >>"$PGDATA/postgresql.conf"
			[ "$POSTGRES_DB" = postgres ] || echo "CREATE DATABASE \"$POSTGRES_DB\"" | postgres --single postgres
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
	ln -s mariadbd "$root/usr/sbin/mysqld" && ln -s mariadb "$root/usr/bin/mysql" && ln -s mariadb-admin "$root/usr/bin/mysqladmin"
	mkdir -p "$root/etc/mysql" && printf '[mariadbd]\nskip-name-resolve\n' >"$root/etc/mysql/my.cnf"
	add_gosu
	script /usr/local/bin/docker-entrypoint.sh <<-'E'
		set -e
		case $1 in -*) set -- mariadbd "$@" ;; mariadbd | mysqld) ;; *) exec "$@" ;; esac
		if [ "$(id -u)" = 0 ]; then
			chown -R mysql /var/lib/mysql
			exec gosu mysql "$0" "$@"
		fi
		[ ! -d /var/lib/mysql/mysql ] || exec "$@"
		setting() { eval "printf %s \"\${MARIADB_$1:-\$MYSQL_$1}\"" | sed "s/[\\\\']/\\\\&/g"; }
		random() { head -c 32 /dev/urandom | sha256sum | cut -c1-32; }
		root=$(setting ROOT_PASSWORD) database=$(setting DATABASE) user=$(setting USER) password=$(setting PASSWORD) health=$(random)
		[ -z "$(setting RANDOM_ROOT_PASSWORD)" ] || root=$(random)
		: "${root:?set MARIADB_ROOT_PASSWORD or MARIADB_RANDOM_ROOT_PASSWORD}"
		mariadb-install-db --datadir=/var/lib/mysql --auth-root-authentication-method=normal --skip-test-db >/dev/null
		printf '[mariadb-client]\nuser=healthcheck\npassword=%s\n' "$health" >/var/lib/mysql/.my-healthcheck.cnf
		mariadbd --bootstrap <<-SQL
			FLUSH PRIVILEGES;
			DELETE FROM mysql.global_priv WHERE user = 'root' AND host != 'localhost';
			SET PASSWORD FOR root@localhost = PASSWORD('$root');
			CREATE USER root@'%' IDENTIFIED BY '$root', healthcheck@'127.0.0.1' IDENTIFIED BY '$health';
			GRANT ALL ON *.* TO root@'%' WITH GRANT OPTION;
			$([ -z "$database" ] || printf 'CREATE DATABASE `%s`;' "$database")
			$([ -z "$user" ] || [ -z "$password" ] || printf "CREATE USER '%s' IDENTIFIED BY '%s';" "$user" "$password")
			$([ -z "$user" ] || [ -z "$password" ] || [ -z "$database" ] || printf 'GRANT ALL ON `%s`.* TO `%s`;' "$database" "$user")
		SQL
		exec "$@"
	E
	# Whatever its flags, this does the checks --connect and --innodb_initialized.
	script /usr/local/bin/healthcheck.sh <<-'E'
		mariadb --defaults-file=/var/lib/mysql/.my-healthcheck.cnf -h 127.0.0.1 -Ne \
			"SELECT support FROM information_schema.engines WHERE engine = 'InnoDB'" | grep -qE 'YES|DEFAULT'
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

# With gosu USER COMMAND..., an entry script that starts as root gives that up.
add_gosu() {
	script /usr/local/bin/gosu <<-'E'
		user=$1 program=$(command -v "$2")
		shift 2
		exec start-stop-daemon -S -p /dev/null -c "$user" -x "$program" -- "$@"
	E
}
