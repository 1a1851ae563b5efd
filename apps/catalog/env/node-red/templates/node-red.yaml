apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name | quote }}
stringData:
  ADMIN_TOKEN: {{ .Values.token | quote }}
  CREDENTIAL_KEY: {{ .Values.credentialKey | quote }}
  SITE_URL: {{ with .Values.dodo.websites }}{{ (first .).url | quote }}{{ else }}http://{{ $.Release.Name }}:1880{{ end }}
  {{- with .Values.dodo.oidc }}
  OIDC_ISSUER: {{ .issuer | quote }}
  OIDC_CLIENT_ID: {{ .clientID | quote }}
  OIDC_CLIENT_SECRET: {{ .clientSecret | quote }}
  OIDC_ADMIN_GROUP: {{ .adminGroup | quote }}
  {{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name | quote }}
data:
  {{- (.Files.Glob "files/*").AsConfig | nindent 2 }}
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
    - {name: http, port: 1880}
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
        app.kubernetes.io/name: node-red
        app.kubernetes.io/instance: {{ .Release.Name | quote }}
      annotations:
        checksum/config: {{ toJson (list .Values.dodo (.Files.Glob "files/*").AsConfig) | sha256sum | quote }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000, fsGroupChangePolicy: OnRootMismatch}
      containers:
        - name: node-red
          image: nodered/node-red:{{ .Chart.AppVersion }}
          args: [--settings, /etc/node-red/settings.js]
          env:
            - {name: TZ, value: {{ .Values.timeZone | quote }}}
          envFrom:
            - secretRef:
                name: {{ .Release.Name | quote }}
          ports:
            - {name: http, containerPort: 1880}
          startupProbe: {httpGet: {path: /auth/login, port: http}, periodSeconds: 1, timeoutSeconds: 5, failureThreshold: 600}
          livenessProbe: {httpGet: {path: /auth/login, port: http}, periodSeconds: 30, timeoutSeconds: 10, failureThreshold: 5}
          resources:
            requests: {cpu: 10m, memory: 128Mi}
            limits: {memory: {{ .Values.memory | quote }}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: files, mountPath: /etc/node-red}
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: {{ .Release.Name | quote }}
        - name: files
          configMap:
            name: {{ .Release.Name | quote }}
