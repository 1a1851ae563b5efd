storage: 10Gi
memory: 1Gi
