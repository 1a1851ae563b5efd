apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name | quote }}
stringData:
  MP_UI_AUTH: {{ with .Values.password }}{{ print "admin:" . | quote }}{{ else }}""{{ end }}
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
    - {name: http, port: 8025}
    - {name: smtp, port: 1025}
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
        app.kubernetes.io/name: mailpit
        app.kubernetes.io/instance: {{ .Release.Name | quote }}
      annotations:
        checksum/config: {{ .Values.password | sha256sum | quote }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000, fsGroupChangePolicy: OnRootMismatch}
      containers:
        - name: mailpit
          image: axllent/mailpit:v{{ .Chart.AppVersion }}
          env:
            - {name: MP_DATABASE, value: /data/mailpit.db}
            - {name: MP_MAX_MESSAGES, value: {{ int .Values.messages | quote }}}
            - {name: MP_SMTP_AUTH_ACCEPT_ANY, value: "true"}
            - {name: MP_SMTP_AUTH_ALLOW_INSECURE, value: "true"}
            - {name: MP_SMTP_DISABLE_RDNS, value: "true"}
            - {name: MP_DISABLE_VERSION_CHECK, value: "true"}
          envFrom:
            - secretRef:
                name: {{ .Release.Name | quote }}
          ports:
            - {name: http, containerPort: 8025}
            - {name: smtp, containerPort: 1025}
          startupProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 1, timeoutSeconds: 5, failureThreshold: 600}
          livenessProbe: {httpGet: {path: /livez, port: http}, periodSeconds: 30, timeoutSeconds: 10, failureThreshold: 5}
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
