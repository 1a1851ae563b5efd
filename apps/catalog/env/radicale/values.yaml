user: admin
storage: 2Gi
memory: 256Mi
