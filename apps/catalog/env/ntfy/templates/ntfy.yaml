apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}--admin
stringData:
  NTFY_PASSWORD: {{ .Values.password | quote }}
  {{- with .Values.upstreamToken }}
  NTFY_UPSTREAM_ACCESS_TOKEN: {{ . | quote }}
  {{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name | quote }}
data:
  NTFY_LISTEN_HTTP: ":8080"
  NTFY_CACHE_FILE: /data/cache.db
  NTFY_AUTH_FILE: /data/users.db
  NTFY_AUTH_DEFAULT_ACCESS: deny-all
  NTFY_ENABLE_LOGIN: "true"
  NTFY_BEHIND_PROXY: "true"
  {{- with .Values.dodo.websites }}
  NTFY_BASE_URL: {{ (first .).url | quote }}
  NTFY_ATTACHMENT_CACHE_DIR: /data/attachments
  {{- end }}
  {{- with .Values.upstream }}
  {{- if not $.Values.dodo.websites }}{{ fail "upstream needs a website, from which an iPhone fetches each message" }}{{ end }}
  NTFY_UPSTREAM_BASE_URL: {{ regexReplaceAll "/+$" . "" | quote }}
  {{- end }}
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
    - {name: http, port: 8080}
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
        app.kubernetes.io/name: ntfy
        app.kubernetes.io/instance: {{ .Release.Name | quote }}
      annotations:
        checksum/config: {{ toJson .Values.dodo.websites | sha256sum | quote }}
        {{- with .Values.upstream }}
        checksum/upstream: {{ print . $.Values.upstreamToken | sha256sum | quote }}
        {{- end }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000, fsGroupChangePolicy: OnRootMismatch}
      initContainers:
        - name: set-up
          image: binwiederhier/ntfy:v{{ .Chart.AppVersion }}
          command:
            - sh
            - -ec
            - |
              touch "$NTFY_AUTH_FILE"
              ntfy user add --ignore-exists --role=admin {{ .Values.user }}
              ntfy user change-pass {{ .Values.user }}
          envFrom:
            - secretRef:
                name: {{ .Release.Name }}--admin
            - configMapRef:
                name: {{ .Release.Name | quote }}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: {{ .Values.memory | quote }}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: data, mountPath: /data}
      containers:
        - name: ntfy
          image: binwiederhier/ntfy:v{{ .Chart.AppVersion }}
          args: [serve]
          {{- if .Values.upstreamToken }}
          env:
            - name: NTFY_UPSTREAM_ACCESS_TOKEN
              valueFrom:
                secretKeyRef: {name: {{ .Release.Name }}--admin, key: NTFY_UPSTREAM_ACCESS_TOKEN}
          {{- end }}
          envFrom:
            - configMapRef:
                name: {{ .Release.Name | quote }}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe: {httpGet: {path: /v1/health, port: http}, periodSeconds: 1, timeoutSeconds: 5, failureThreshold: 600}
          livenessProbe: {httpGet: {path: /v1/health, port: http}, periodSeconds: 30, timeoutSeconds: 10, failureThreshold: 5}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: {{ .Values.memory | quote }}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: data, mountPath: /data}
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: {{ .Release.Name | quote }}
