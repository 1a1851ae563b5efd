apiVersion: v2
name: gitea
version: 1.4.0
appVersion: "1.25.5"
description: Git hosting with issues and pull requests, on PostgreSQL, with SSH on a published port
