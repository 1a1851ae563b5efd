websites:
  - port: http
oidc: [/auth/strategy/callback]
sessions: {endOnRestart: true}
needs: [storage]
generate:
  token: password
  credentialKey: password
data:
  fixed:
    credentialKey: Export the flows, import them into a new install, and enter their credentials again.
