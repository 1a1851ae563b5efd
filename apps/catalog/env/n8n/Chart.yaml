apiVersion: v2
name: n8n
version: 1.0.0
appVersion: "2.40.7"
description: Automates work between services, with workflows that you draw
