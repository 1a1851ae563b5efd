websites:
  - port: http
oidc: [/dodo-login]
needs: [storage]
generate:
  adminPassword: password
