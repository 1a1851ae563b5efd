apiVersion: v2
name: image
version: 1.3.0
description: Any one container image; `app run` fills in these inputs
