apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name | quote }}
stringData:
  WORDPRESS_DB_HOST: {{ .Release.Name }}--db
  WORDPRESS_DB_NAME: wordpress
  WORDPRESS_DB_USER: wordpress
  WORDPRESS_DB_PASSWORD: {{ .Values.databasePassword | quote }}
  WORDPRESS_CONFIG_EXTRA: |
    define('WP_HOME', getenv('SITE_URL'));
    define('WP_SITEURL', WP_HOME);
  SITE_URL: {{ with .Values.dodo.websites }}{{ (first .).url | quote }}{{ else }}http://{{ $.Release.Name }}{{ end }}
  MEMBER_ROLE: {{ .Values.memberRole }}
  {{- with .Values.dodo.oidc }}
  OIDC_ISSUER: {{ .issuer | quote }}
  OIDC_CLIENT_ID: {{ .clientID | quote }}
  OIDC_CLIENT_SECRET: {{ .clientSecret | quote }}
  OIDC_ADMIN_GROUP: {{ .adminGroup | quote }}
  {{- end }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}--admin
stringData:
  ADMIN_USER: {{ .Values.adminUser | quote }}
  ADMIN_EMAIL: {{ .Values.adminUser }}@{{ .Values.dodo.domain }}
  ADMIN_PASSWORD: {{ .Values.adminPassword | quote }}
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
    - {name: http, port: 80}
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
        app.kubernetes.io/name: wordpress
        app.kubernetes.io/instance: {{ .Release.Name | quote }}
      annotations:
        checksum/config: {{ toJson (list .Values.dodo .Values.memberRole (.Files.Glob "files/*").AsConfig) | sha256sum | quote }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 33
        runAsGroup: 33
        fsGroup: 33
        fsGroupChangePolicy: OnRootMismatch
        # The image listens on port 80.
        sysctls: [{name: net.ipv4.ip_unprivileged_port_start, value: "0"}]
      initContainers:
        # WordPress never serves before it is installed and has its admin.
        - name: set-up
          image: wordpress:{{ .Chart.AppVersion }}-apache
          command: [docker-ensure-installed.sh, php, /etc/wordpress/set-up.php]
          envFrom:
            - secretRef:
                name: {{ .Release.Name | quote }}
            - secretRef:
                name: {{ .Release.Name }}--admin
          resources:
            requests: {cpu: 10m, memory: 128Mi}
            limits: {memory: {{ .Values.memory | quote }}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: data, mountPath: /var/www/html}
            - {name: files, mountPath: /etc/wordpress}
      containers:
        - name: wordpress
          image: wordpress:{{ .Chart.AppVersion }}-apache
          envFrom:
            - secretRef:
                name: {{ .Release.Name | quote }}
          ports:
            - {name: http, containerPort: 80}
          startupProbe:
            httpGet: {path: "/wp-login.php", port: http, httpHeaders: [{name: X-Forwarded-Proto, value: https}]}
            periodSeconds: 1
            timeoutSeconds: 10
            failureThreshold: 600
          # A broken plugin or database is no reason for a restart, so this asks for a plain file.
          livenessProbe: {httpGet: {path: /wp-includes/images/blank.gif, port: http}, periodSeconds: 60, timeoutSeconds: 30, failureThreshold: 5}
          resources:
            requests: {cpu: 10m, memory: 128Mi}
            limits: {memory: {{ .Values.memory | quote }}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: data, mountPath: /var/www/html}
            - {name: files, mountPath: /etc/apache2/conf-enabled/zz-dodo.conf, subPath: apache.conf}
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: {{ .Release.Name | quote }}
        - name: files
          configMap:
            name: {{ .Release.Name | quote }}
