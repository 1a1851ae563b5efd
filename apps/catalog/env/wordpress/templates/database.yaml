apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}--db
stringData:
  password: {{ .Values.databasePassword | quote }}
  .my.cnf: |
    [client]
    user = wordpress
    password = "{{ .Values.databasePassword }}"
  # The image sets passwords only on an empty volume. This keeps them the secret's.
  password.sql: |
    FLUSH PRIVILEGES;
    {{- range list "root@localhost" "root@'%'" "wordpress@'%'" }}
    ALTER USER IF EXISTS {{ . }} IDENTIFIED BY '{{ $.Values.databasePassword }}';
    {{- end }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ .Release.Name }}--db
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: {{ .Values.databaseStorage | quote }}}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}--db
spec:
  selector:
    app.kubernetes.io/instance: {{ .Release.Name }}--db
  ports:
    - {name: mariadb, port: 3306}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}--db
spec:
  replicas: 1
  # Two pods must never share the volume.
  strategy: {type: Recreate}
  selector:
    matchLabels:
      app.kubernetes.io/instance: {{ .Release.Name }}--db
  template:
    metadata:
      labels:
        app.kubernetes.io/name: mariadb
        app.kubernetes.io/instance: {{ .Release.Name }}--db
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 999, runAsGroup: 999, fsGroup: 999, fsGroupChangePolicy: OnRootMismatch}
      containers:
        - name: mariadb
          image: mariadb:10.11.19
          # The image's first start needs its client to send no password.
          command:
            - sh
            - -c
            - |
              [ ! -d /var/lib/mysql/mysql ] || set -- --init-file=/run/secrets/mariadb/password.sql
              HOME=/tmp exec docker-entrypoint.sh mariadbd --character-set-server=utf8mb4 --skip-name-resolve "$@"
          env:
            - {name: MARIADB_DATABASE, value: wordpress}
            - {name: MARIADB_USER, value: wordpress}
            {{- range list "MARIADB_PASSWORD" "MARIADB_ROOT_PASSWORD" }}
            - name: {{ . }}
              valueFrom:
                secretKeyRef: {name: {{ $.Release.Name }}--db, key: password}
            {{- end }}
            # This makes a bare mariadb work.
            - {name: HOME, value: /run/secrets/mariadb}
          ports:
            - {name: mariadb, containerPort: 3306}
          # During its first start the image's server has no network.
          startupProbe: {tcpSocket: {port: mariadb}, periodSeconds: 1, failureThreshold: 1800}
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: {{ .Values.databaseMemory | quote }}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: data, mountPath: /var/lib/mysql}
            - {name: secrets, mountPath: /run/secrets/mariadb}
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: {{ .Release.Name }}--db
        - name: secrets
          secret:
            secretName: {{ .Release.Name }}--db
