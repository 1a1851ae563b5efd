logLevel: WARN
trustedProxies: ""
