websites:
  - port: http
oidc: [/oauth2/oidc/callback]
needs: [storage]
generate:
  adminPassword: password
  databasePassword: password
data:
  format: postgresql-17
  fixed:
    adminUser: Add another admin in Miniflux's settings.
    adminPassword: "Change it with: ssh -t dodo app exec $ENV $APP --container miniflux -- miniflux -reset-password"
  upgrade: >-
    Save its database: ssh dodo app exec $ENV $APP --container postgresql -- pg_dump > miniflux.sql.
    Install the new version under another name, and load the database there with psql.
