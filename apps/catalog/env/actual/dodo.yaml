websites:
  - port: http
oidc: [/openid/callback]
needs: [storage]
