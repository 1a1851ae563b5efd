messages: 5000
password: ""
storage: 2Gi
memory: 256Mi
