apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: dodo
spec:
  controller: traefik.io/ingress-controller
---
# Host ports need no load balancer, and keep the visitor's address.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: traefik
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: traefik
  template:
    metadata:
      labels:
        app.kubernetes.io/name: traefik
    spec:
      serviceAccountName: traefik
      priorityClassName: system-cluster-critical
      securityContext: {runAsNonRoot: true, runAsUser: 65532, runAsGroup: 65532}
      containers:
        - name: traefik
          image: traefik:v{{ .Chart.AppVersion }}
          args:
            - --global.checkNewVersion=false
            - --global.sendAnonymousUsage=false
            - --log.level={{ .Values.logLevel }}
            - --ping.entryPoint=ping
            - --entryPoints.ping.address=:8082
            # dodo reads from these how many requests each app gets.
            - --entryPoints.metrics.address=:9100
            - --metrics.prometheus.entryPoint=metrics
            - --metrics.prometheus.addEntryPointsLabels=false
            - --entryPoints.web.address=:8000
            - --entryPoints.web.http.redirections.entryPoint.to=:443
            - --entryPoints.web.http.redirections.entryPoint.scheme=https
            # A CA's challenge comes first, as a proxy in front may refuse HTTPS with no certificate yet.
            - --entryPoints.web.http.redirections.entryPoint.priority=1000000
            - --entryPoints.websecure.address=:8443
            - --entryPoints.websecure.asDefault=true
            - --entryPoints.websecure.http.tls=true
            # The default of a minute would cut off large uploads.
            - --entryPoints.websecure.transport.respondingTimeouts.readTimeout=1h
            {{- with .Values.trustedProxies }}
            - {{ print "--entryPoints.websecure.proxyProtocol.trustedIPs=" . | quote }}
            {{- end }}
            - --providers.providersThrottleDuration=50ms
            - --providers.kubernetesIngress.ingressClass=dodo
            - --providers.kubernetesIngress.allowEmptyServices=true
            - --providers.kubernetesIngress.strictPrefixMatching=true
            - --providers.kubernetesCRD=true
          ports:
            - {name: web, containerPort: 8000, hostPort: 80}
            - {name: websecure, containerPort: 8443, hostPort: 443}
            - {name: metrics, containerPort: 9100}
          readinessProbe:
            httpGet: {path: /ping, port: 8082}
            periodSeconds: 2
          resources:
            requests: {cpu: 20m, memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
