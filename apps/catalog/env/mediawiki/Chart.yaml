apiVersion: v2
name: mediawiki
version: 1.0.0
appVersion: "1.43.14"
description: The wiki that Wikipedia runs on, with its visual editor
