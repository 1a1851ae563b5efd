websites:
  - port: http
ports:
  - {protocol: tcp, port: ssh}
oidc: [/user/oauth2/dodo/callback]
sessions: {signIn: /user/oauth2/dodo, signOut: /user/logout, endOnRestart: true}
needs: [storage]
generate:
  adminPassword: password
  databasePassword: password
  secretKey: password
  hostKey: ssh-key
data:
  format: postgresql-17
  fixed: {adminUser: "Add another admin in Gitea's site administration."}
  upgrade: >-
    Save its database: ssh dodo app exec $ENV $APP --container postgresql -- pg_dump > gitea.sql.
    Install the new version under another name, load the database there with psql, and copy /var/lib/gitea with tar.
