user: admin
upstream: ""
upstreamToken: ""
storage: 2Gi
memory: 256Mi
