websites:
  - port: http
oidc: [/wp-login.php]
needs: [storage]
generate:
  adminPassword: password
  databasePassword: password
data:
  format: mariadb-10.11
  fixed: {adminUser: Add another administrator under Users in WordPress.}
  upgrade: >-
    Save its database: ssh dodo app exec $ENV $APP --container mariadb -- mariadb-dump wordpress > wordpress.sql.
    Install the new version under another name, load the database there with mariadb, and copy /var/www/html with tar.
