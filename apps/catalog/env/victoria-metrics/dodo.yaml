websites:
  - port: http
auth: required
needs: [storage]
