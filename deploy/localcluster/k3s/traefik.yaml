# Traefik's own chart, with the settings that k3s gives it.
apiVersion: helm.cattle.io/v1
kind: HelmChart
metadata: {name: traefik, namespace: kube-system}
spec:
  chart: traefik
  valuesContent: |
    image: {tag: v3.7.1}
    priorityClassName: system-cluster-critical
    providers: {kubernetesIngress: {publishedService: {enabled: true}}}
    service: {ipFamilyPolicy: PreferDualStack}
    # These are not k3s's. They keep Traefik up on a machine that tests have loaded, and from calling its makers.
    global: {checkNewVersion: false}
    resources: {requests: {cpu: 50m}}
    readinessProbe: {initialDelaySeconds: 0, periodSeconds: 2, failureThreshold: 30}
    livenessProbe: {failureThreshold: 30}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: svclb, namespace: kube-system}
---
# What ServiceLB starts for each Service of type LoadBalancer. It takes the ports on all of a node's addresses,
# and passes their packets on under its own address.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: svclb-traefik
  namespace: kube-system
  labels: &labels
    svccontroller.k3s.cattle.io/svcname: traefik
    svccontroller.k3s.cattle.io/svcnamespace: kube-system
spec:
  selector: {matchLabels: *labels}
  template:
    metadata: {labels: *labels}
    spec:
      serviceAccountName: svclb
      terminationGracePeriodSeconds: 0
      containers:
        - name: forward
          image: localhost/servicelb:1
          args: [traefik.kube-system.svc.cluster.local]
          ports: [{containerPort: 80, hostPort: 80}, {containerPort: 443, hostPort: 443}]
          securityContext: {privileged: true}
          startupProbe:
            exec: {command: [test, -e, /tmp/forwarding]}
            periodSeconds: 1
            failureThreshold: 120
