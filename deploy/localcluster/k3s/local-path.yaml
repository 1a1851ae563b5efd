# Volumes are made when a pod first mounts their claim, on that pod's node.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: local-path
  annotations: {defaultVolumeType: local, storageclass.kubernetes.io/is-default-class: "true"}
provisioner: rancher.io/local-path
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: v1
kind: ConfigMap
metadata: {name: local-path-config, namespace: kube-system}
data:
  # The nodes share one disk. With a folder for each, a volume on the wrong node is as lost as it would be.
  config.json: |
    {"nodePathMap": [
      {"node": "node", "paths": ["@VOLUMES@/node"]},
      {"node": "second", "paths": ["@VOLUMES@/second"]}
    ]}
  setup: mkdir -p -m 777 "$VOL_DIR"
  teardown: rm -rf "$VOL_DIR"
  helperPod.yaml: |
    {apiVersion: v1, kind: Pod, metadata: {name: helper}, spec: {containers: [{name: helper, image: "busybox:1.35"}]}}
