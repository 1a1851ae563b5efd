apiVersion: v2
name: valkey
version: 1.1.0
appVersion: "9.0.3"
description: A Valkey store, which speaks the Redis protocol
