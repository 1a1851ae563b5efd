storage: 2Gi
memory: 512Mi
