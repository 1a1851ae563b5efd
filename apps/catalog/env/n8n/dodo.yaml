websites:
  - port: http
needs: [storage]
generate:
  password: password
  encryptionKey: password
data:
  fixed:
    encryptionKey: Export the credentials with `n8n export:credentials --decrypted`, and import them into a new install.
