email: ""
timeZone: UTC
storage: 5Gi
memory: 1Gi
