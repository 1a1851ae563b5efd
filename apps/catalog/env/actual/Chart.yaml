apiVersion: v2
name: actual
version: 1.0.0
appVersion: "26.9.0"
description: Actual Budget, which keeps envelope budgets in step on all your devices
