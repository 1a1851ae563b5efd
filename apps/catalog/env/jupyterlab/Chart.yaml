apiVersion: v2
name: jupyterlab
version: 1.0.0
appVersion: "4.6.4"
description: Python notebooks in the browser
