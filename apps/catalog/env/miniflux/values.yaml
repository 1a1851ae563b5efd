adminUser: miniflux_admin
privateFeeds: false
storage: 5Gi
memory: 256Mi
databaseMemory: 256Mi
