needs: [storage]
generate:
  password: password
data:
  format: postgresql-17
  upgrade: >-
    Install the new version beside it: ssh dodo app install $ENV postgresql --name $APP-new.
    Copy the data: ssh dodo app exec $ENV $APP -- pg_dump | ssh dodo app exec $ENV $APP-new -- psql.
    Then point your apps at the new one, and remove the old.
  fixed:
    user: "Add another user with: ssh dodo app exec $ENV $APP -- createuser NAME"
    database: "Add another database with: ssh dodo app exec $ENV $APP -- createdb NAME"
link:
  variable: DATABASE_URL
  scheme: postgresql
  port: 5432
  query: sslmode=disable
  # A role with the database's name owns all in it, so that it does not matter which user has made a table.
  grant: |
    psql -q -v ON_ERROR_STOP=1 <<SQL
    SET log_min_error_statement = panic;
    SELECT 'CREATE ROLE $LINK_DATABASE' WHERE to_regrole('$LINK_DATABASE') IS NULL \gexec
    SELECT 'CREATE DATABASE $LINK_DATABASE OWNER $LINK_DATABASE' WHERE NOT EXISTS (SELECT FROM pg_database WHERE datname = '$LINK_DATABASE') \gexec
    REVOKE ALL ON DATABASE $LINK_DATABASE FROM PUBLIC;
    SELECT 'CREATE ROLE $LINK_USER IN ROLE $LINK_DATABASE' WHERE to_regrole('$LINK_USER') IS NULL \gexec
    ALTER ROLE $LINK_USER SET role = $LINK_DATABASE;
    ALTER ROLE $LINK_USER LOGIN PASSWORD '$LINK_PASSWORD';
    SQL
  revoke: |
    psql -q -v ON_ERROR_STOP=1 <<SQL
    SELECT 'ALTER ROLE $LINK_USER NOLOGIN PASSWORD NULL' WHERE to_regrole('$LINK_USER') IS NOT NULL \gexec
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '$LINK_USER';
    SQL
  drop: |
    psql -q -v ON_ERROR_STOP=1 <<SQL
    DROP DATABASE IF EXISTS $LINK_DATABASE WITH (FORCE);
    SQL
backup:
  replaces: [/var/lib/postgresql/data]
  dump: pg_dumpall
  # A new server has its first user already, and an empty database.
  load: |
    [ "$PGDATABASE" = postgres ] || dropdb --maintenance-db postgres "$PGDATABASE"
    sed "1,/^-- Databases\$/{/^CREATE ROLE \"*$PGUSER\"*;\$/d;}" | psql -q -v ON_ERROR_STOP=1 -d postgres >/dev/null
