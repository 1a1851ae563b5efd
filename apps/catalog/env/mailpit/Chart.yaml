apiVersion: v2
name: mailpit
version: 1.0.0
appVersion: "1.33.1"
description: A mail server that delivers nothing, and shows you what your apps send
