targets: []
days: 90
password: ""
storage: 10Gi
memory: 512Mi
