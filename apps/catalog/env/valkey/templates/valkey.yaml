apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name | quote }}
stringData:
  valkey.conf: |
    dir /data
    appendonly yes
    databases 64
    include /data/links/*.conf
    requirepass {{ .Values.password | quote }}
  password: {{ .Values.password | quote }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ .Release.Name | quote }}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: {{ .Values.storage | quote }}}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name | quote }}
spec:
  selector:
    app.kubernetes.io/instance: {{ .Release.Name | quote }}
  ports:
    - {name: valkey, port: 6379}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name | quote }}
spec:
  replicas: 1
  # Two pods must never share the volume.
  strategy: {type: Recreate}
  selector:
    matchLabels:
      app.kubernetes.io/instance: {{ .Release.Name | quote }}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: valkey
        app.kubernetes.io/instance: {{ .Release.Name | quote }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 999, runAsGroup: 999, fsGroup: 999, fsGroupChangePolicy: OnRootMismatch}
      containers:
        - name: valkey
          image: valkey/valkey:{{ .Chart.AppVersion }}
          args: [valkey-server, /etc/valkey/valkey.conf]
          env:
            # This makes a bare valkey-cli work.
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef: {name: {{ .Release.Name | quote }}, key: password}
          ports:
            - {name: valkey, containerPort: 6379}
          startupProbe: {exec: {command: [sh, -c, "valkey-cli ping | grep -q PONG"]}, periodSeconds: 1, timeoutSeconds: 5, failureThreshold: 600}
          livenessProbe: {exec: {command: [sh, -c, "valkey-cli ping | grep -q PONG"]}, periodSeconds: 30, timeoutSeconds: 10, failureThreshold: 5}
          resources:
            requests: {cpu: 10m, memory: 16Mi}
            limits: {memory: {{ .Values.memory | quote }}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: config, mountPath: /etc/valkey}
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: {{ .Release.Name | quote }}
        - name: config
          secret:
            secretName: {{ .Release.Name | quote }}
