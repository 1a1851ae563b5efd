needs: [storage]
generate:
  password: password
data:
  format: mariadb-10.11
  fixed:
    database: "Add another database with: ssh dodo app exec $ENV $APP -- mariadb-admin create NAME"
link:
  variable: DATABASE_URL
  scheme: mysql
  port: 3306
  # In a grant, _ stands for any character. A user that is shut out stays, as its views and triggers need it.
  grant: |
    mariadb <<SQL
    CREATE DATABASE IF NOT EXISTS $LINK_DATABASE;
    CREATE USER IF NOT EXISTS $LINK_USER ACCOUNT LOCK;
    ALTER USER $LINK_USER IDENTIFIED BY '$LINK_PASSWORD' ACCOUNT UNLOCK;
    GRANT ALL ON \`$(echo "$LINK_DATABASE" | sed 's/_/\\_/g')\`.* TO $LINK_USER;
    SQL
  revoke: |
    mariadb -e "ALTER USER IF EXISTS $LINK_USER ACCOUNT LOCK; KILL USER $LINK_USER"
  drop: |
    mariadb -e "DROP DATABASE IF EXISTS $LINK_DATABASE"
backup:
  replaces: [/var/lib/mysql]
  dump: |
    mariadb-dump --all-databases --single-transaction --routines --events --hex-blob --max-allowed-packet=1G
  load: |
    mariadb -e 'SET GLOBAL max_allowed_packet = 1073741824'
    mariadb --max-allowed-packet=1G
