apiVersion: v2
name: traefik
version: 1.2.0
appVersion: 3.7.1
description: The ingress, which serves every public website on ports 80 and 443 of each node
