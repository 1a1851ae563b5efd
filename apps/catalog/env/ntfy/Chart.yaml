apiVersion: v2
name: ntfy
version: 1.1.0
appVersion: "2.21.0"
description: Sends push notifications to your phone from any script
