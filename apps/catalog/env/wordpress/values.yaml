adminUser: wordpress_admin
memberRole: subscriber
storage: 10Gi
databaseStorage: 5Gi
memory: 768Mi
databaseMemory: 512Mi
