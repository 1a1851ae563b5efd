{{- if not (and .Values.dodo.oidc .Values.dodo.websites) }}
{{- fail "Actual needs a website and single sign-on, without which its first visitor would choose its password" }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name | quote }}
stringData:
  ACTUAL_OPENID_CLIENT_SECRET: {{ .Values.dodo.oidc.clientSecret | quote }}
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
    - {name: http, port: 5006}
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
        app.kubernetes.io/name: actual
        app.kubernetes.io/instance: {{ .Release.Name | quote }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 1001, runAsGroup: 1001, fsGroup: 1001, fsGroupChangePolicy: OnRootMismatch}
      containers:
        - name: actual
          image: actualbudget/actual-server:{{ .Chart.AppVersion }}
          env:
            - {name: ACTUAL_DATA_DIR, value: /data}
            - {name: ACTUAL_OPENID_DISCOVERY_URL, value: {{ .Values.dodo.oidc.issuer }}/.well-known/openid-configuration}
            - {name: ACTUAL_OPENID_CLIENT_ID, value: {{ .Values.dodo.oidc.clientID | quote }}}
            - {name: ACTUAL_OPENID_SERVER_HOSTNAME, value: {{ (first .Values.dodo.websites).url | quote }}}
            - {name: ACTUAL_USER_CREATION_MODE, value: login}
            # By default, a session never ends.
            - {name: ACTUAL_TOKEN_EXPIRATION, value: "2592000"}
          envFrom:
            - secretRef:
                name: {{ .Release.Name | quote }}
          ports:
            - {name: http, containerPort: 5006}
          # If its first start cannot reach the issuer, it offers its setup page. It is then started again, and gets no visitor.
          startupProbe:
            exec:
              command:
                - node
                - -e
                - >-
                  fetch("http://127.0.0.1:5006/account/needs-bootstrap")
                  .then(r => r.json()).then(r => process.exit(r.data.bootstrapped ? 0 : 1))
            periodSeconds: 2
            timeoutSeconds: 10
            failureThreshold: 60
          livenessProbe: {httpGet: {path: /health, port: http}, periodSeconds: 30, timeoutSeconds: 10, failureThreshold: 5}
          resources:
            requests: {cpu: 10m, memory: 128Mi}
            limits: {memory: {{ .Values.memory | quote }}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: data, mountPath: /data}
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: {{ .Release.Name | quote }}
