websites:
  - port: http
needs: [storage]
generate:
  password: password
data:
  fixed:
    user: "Add another user with: ssh dodo app exec $ENV $APP -- radicale-user add NAME"
