apiVersion: v2
name: node-red
version: 1.0.0
appVersion: "5.0.7"
description: Wires devices and services together, with flows that you draw
