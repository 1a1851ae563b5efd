{{- $database := printf "postgres://miniflux@%s--db/miniflux?sslmode=disable&connect_timeout=5" .Release.Name -}}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name | quote }}
stringData:
  ADMIN_PASSWORD: {{ .Values.adminPassword | quote }}
  PGPASSWORD: {{ .Values.databasePassword | quote }}
  {{- with .Values.dodo.oidc }}
  OAUTH2_CLIENT_SECRET: {{ .clientSecret | quote }}
  {{- end }}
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
  # An older version must not run on a database that a newer one has migrated.
  strategy: {type: Recreate}
  selector:
    matchLabels:
      app.kubernetes.io/instance: {{ .Release.Name | quote }}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: miniflux
        app.kubernetes.io/instance: {{ .Release.Name | quote }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 65534, runAsGroup: 65534}
      initContainers:
        # Miniflux exits if its database does not answer.
        - name: wait
          image: postgres:17.10
          command:
            - sh
            - -c
            - for _ in $(seq 300); do psql "$0" -c '' 2>/tmp/error && exit; sleep 1; done; cat /tmp/error; exit 1
            - {{ $database | quote }}
          envFrom:
            - secretRef:
                name: {{ .Release.Name | quote }}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: {{ .Values.memory | quote }}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      containers:
        - name: miniflux
          image: miniflux/miniflux:{{ .Chart.AppVersion }}
          env:
            - {name: DATABASE_URL, value: {{ $database | quote }}}
            - {name: RUN_MIGRATIONS, value: "1"}
            - {name: CREATE_ADMIN, value: "1"}
            - {name: ADMIN_USERNAME, value: {{ .Values.adminUser | quote }}}
            - {name: FETCHER_ALLOW_PRIVATE_NETWORKS, value: {{ .Values.privateFeeds | quote }}}
            {{- with first .Values.dodo.websites }}
            - {name: BASE_URL, value: {{ .url | quote }}}
            - {name: HTTPS, value: "1"}
            {{- $url := .url }}
            {{- with $.Values.dodo.oidc }}
            - {name: OAUTH2_PROVIDER, value: oidc}
            - {name: OAUTH2_OIDC_PROVIDER_NAME, value: dodo}
            - {name: OAUTH2_OIDC_DISCOVERY_ENDPOINT, value: {{ .issuer | quote }}}
            - {name: OAUTH2_CLIENT_ID, value: {{ .clientID | quote }}}
            - {name: OAUTH2_REDIRECT_URL, value: {{ $url }}/oauth2/oidc/callback}
            - {name: OAUTH2_USER_CREATION, value: "1"}
            - {name: OAUTH2_GROUP_CLAIM, value: groups}
            - {name: OAUTH2_ADMIN_GROUP, value: {{ .adminGroup | quote }}}
            {{- end }}
            {{- end }}
          envFrom:
            - secretRef:
                name: {{ .Release.Name | quote }}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 1, timeoutSeconds: 5, failureThreshold: 600}
          livenessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 30, timeoutSeconds: 10, failureThreshold: 5}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: {{ .Values.memory | quote }}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
