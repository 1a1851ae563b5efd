apiVersion: v2
name: miniflux
version: 1.0.0
appVersion: "2.3.5"
description: A plain and quick feed reader, on PostgreSQL
