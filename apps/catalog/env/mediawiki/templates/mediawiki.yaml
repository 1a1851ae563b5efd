apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name | quote }}
stringData:
  MW_CONFIG_FILE: /etc/mediawiki/LocalSettings.php
  SITE_URL: {{ with .Values.dodo.websites }}{{ (first .).url | quote }}{{ else }}http://{{ $.Release.Name }}{{ end }}
  WIKI_TITLE: {{ .Values.title | quote }}
  WIKI_LANGUAGE: {{ .Values.language | quote }}
  WIKI_PUBLIC: {{ .Values.public | quote }}
  WIKI_SETTINGS: {{ .Values.settings | quote }}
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
        app.kubernetes.io/name: mediawiki
        app.kubernetes.io/instance: {{ .Release.Name | quote }}
      annotations:
        checksum/config: {{ toJson (list (pick .Values "dodo" "title" "language" "public" "settings") (.Files.Glob "files/*").AsConfig) | sha256sum | quote }}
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
        # MediaWiki never serves before it is installed and has its admin. A password changed in the wiki
        # stays until the secret changes.
        - name: set-up
          image: mediawiki:{{ .Chart.AppVersion }}
          command:
            - sh
            - -ec
            - |
              data=/var/www/data
              if [ ! -f $data/LocalSettings.php ]; then
                rm -rf $data/database
                env -u MW_CONFIG_FILE php maintenance/run.php install --dbtype sqlite --dbpath $data/database --confpath /tmp \
                  --server "$SITE_URL" --scriptpath "" --lang "$WIKI_LANGUAGE" --pass "$ADMIN_PASSWORD" Wiki Wiki_admin
                cp /tmp/LocalSettings.php $data/new.php && mv $data/new.php $data/LocalSettings.php
              fi
              php maintenance/run.php update --quick --quiet
              mark=$(echo "$ADMIN_PASSWORD" | cat - $data/LocalSettings.php | sha256sum)
              if [ "$mark" != "$(cat $data/admin 2>/dev/null)" ]; then
                php maintenance/run.php changePassword --user Wiki_admin --password "$ADMIN_PASSWORD"
                echo "$mark" >$data/admin
              fi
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
            - {name: data, mountPath: /var/www/data}
            - {name: files, mountPath: /etc/mediawiki}
      containers:
        - name: mediawiki
          image: mediawiki:{{ .Chart.AppVersion }}
          envFrom:
            - secretRef:
                name: {{ .Release.Name | quote }}
          ports:
            - {name: http, containerPort: 80}
          startupProbe:
            httpGet: &page {path: "/api.php?action=query&meta=tokens&type=csrf&format=json", port: http, httpHeaders: [{name: X-Forwarded-Proto, value: https}]}
            periodSeconds: 1
            timeoutSeconds: 10
            failureThreshold: 600
          livenessProbe: {httpGet: *page, periodSeconds: 60, timeoutSeconds: 30, failureThreshold: 5}
          resources:
            requests: {cpu: 10m, memory: 128Mi}
            limits: {memory: {{ .Values.memory | quote }}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: data, mountPath: /var/www/data}
            - {name: files, mountPath: /etc/mediawiki}
            - {name: files, mountPath: /etc/apache2/conf-enabled/zz-dodo.conf, subPath: apache.conf}
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: {{ .Release.Name | quote }}
        - name: files
          configMap:
            name: {{ .Release.Name | quote }}
