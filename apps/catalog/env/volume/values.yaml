size: 10Gi
