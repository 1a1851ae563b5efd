apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name | quote }}
stringData:
  N8N_ENCRYPTION_KEY: {{ .Values.encryptionKey | quote }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}--owner
stringData:
  PASSWORD: {{ .Values.password | quote }}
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
    - {name: http, port: 5678}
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
        app.kubernetes.io/name: n8n
        app.kubernetes.io/instance: {{ .Release.Name | quote }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000, fsGroupChangePolicy: OnRootMismatch}
      initContainers:
        # n8n takes only a hash. A new one signs the owner out, so the salt is the same at every start.
        - name: hash
          image: n8nio/n8n:{{ .Chart.AppVersion }}
          command:
            - node
            - -e
            - |
              const main = fs.realpathSync("/usr/local/bin/n8n");
              const bcrypt = require("module").createRequire(main)("bcryptjs");
              const salt = require("crypto").createHmac("sha256", process.env.N8N_ENCRYPTION_KEY).update("salt").digest();
              fs.writeFileSync("/run/owner/hash", bcrypt.hashSync(process.env.PASSWORD, "$2a$10$" + bcrypt.encodeBase64(salt, 16)));
          envFrom:
            - secretRef:
                name: {{ .Release.Name | quote }}
            - secretRef:
                name: {{ .Release.Name }}--owner
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: {{ .Values.memory | quote }}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: owner, mountPath: /run/owner}
      containers:
        - name: n8n
          image: n8nio/n8n:{{ .Chart.AppVersion }}
          env:
            # It has its owner before it serves, and so never shows its setup page.
            - {name: N8N_INSTANCE_OWNER_MANAGED_BY_ENV, value: "true"}
            - {name: N8N_INSTANCE_OWNER_EMAIL, value: {{ include "n8n.email" . | quote }}}
            - {name: N8N_INSTANCE_OWNER_PASSWORD_HASH_FILE, value: /run/owner/hash}
            - {name: GENERIC_TIMEZONE, value: {{ .Values.timeZone | quote }}}
            - {name: TZ, value: {{ .Values.timeZone | quote }}}
            - {name: N8N_DIAGNOSTICS_ENABLED, value: "false"}
            - {name: N8N_PERSONALIZATION_ENABLED, value: "false"}
            {{- with first .Values.dodo.websites }}
            - {name: N8N_EDITOR_BASE_URL, value: {{ .url | quote }}}
            - {name: N8N_WEBHOOK_URL, value: {{ .url | quote }}}
            - {name: N8N_PROXY_HOPS, value: "1"}
            {{- end }}
          envFrom:
            - secretRef:
                name: {{ .Release.Name | quote }}
          ports:
            - {name: http, containerPort: 5678}
          startupProbe: {httpGet: {path: /healthz/readiness, port: http}, periodSeconds: 1, timeoutSeconds: 5, failureThreshold: 600}
          livenessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 30, timeoutSeconds: 10, failureThreshold: 5}
          resources:
            requests: {cpu: 10m, memory: 384Mi}
            limits: {memory: {{ .Values.memory | quote }}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: data, mountPath: /home/node/.n8n}
            - {name: owner, mountPath: /run/owner}
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: {{ .Release.Name | quote }}
        - {name: owner, emptyDir: {}}
