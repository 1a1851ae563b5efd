apiVersion: v2
name: victoria-metrics
version: 1.0.0
appVersion: "1.151.0"
description: Collects, keeps and graphs metrics, in the place of Prometheus
