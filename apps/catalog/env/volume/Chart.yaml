apiVersion: v2
name: volume
description: A volume that several apps of an environment can mount
version: 1.0.0
