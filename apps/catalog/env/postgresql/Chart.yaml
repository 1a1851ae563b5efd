apiVersion: v2
name: postgresql
version: 1.2.0
appVersion: "17.10"
description: A PostgreSQL database for the environment's apps
