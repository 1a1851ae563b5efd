websites:
  - port: http
auth: required
needs: [storage]
generate:
  password: password
