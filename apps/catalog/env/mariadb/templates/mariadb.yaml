apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name | quote }}
stringData:
  password: {{ .Values.password | quote }}
  .my.cnf: |
    [client]
    user = root
    password = "{{ .Values.password }}"
  # The image sets the password only on an empty volume. This keeps it the secret's.
  password.sql: |
    FLUSH PRIVILEGES;
    ALTER USER IF EXISTS root@localhost IDENTIFIED BY '{{ .Values.password }}', root@'%' IDENTIFIED BY '{{ .Values.password }}';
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
    - {name: mariadb, port: 3306}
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
        app.kubernetes.io/name: mariadb
        app.kubernetes.io/instance: {{ .Release.Name | quote }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 999, runAsGroup: 999, fsGroup: 999, fsGroupChangePolicy: OnRootMismatch}
      containers:
        - name: mariadb
          image: mariadb:{{ .Chart.AppVersion }}
          # The image's first start needs root to have no password yet, and its client to send none.
          command:
            - sh
            - -c
            - |
              [ ! -d /var/lib/mysql/mysql ] || set -- --init-file=/run/secrets/mariadb/password.sql
              HOME=/tmp exec docker-entrypoint.sh mariadbd --character-set-server=utf8mb4 --skip-name-resolve "$@"
          env:
            - {name: MARIADB_DATABASE, value: {{ .Values.database | quote }}}
            - name: MARIADB_ROOT_PASSWORD
              valueFrom:
                secretKeyRef: {name: {{ .Release.Name | quote }}, key: password}
            # This makes a bare mariadb work.
            - {name: HOME, value: /run/secrets/mariadb}
          ports:
            - {name: mariadb, containerPort: 3306}
          # During its first start the image's server has no network.
          startupProbe: {tcpSocket: {port: mariadb}, periodSeconds: 1, failureThreshold: 1800}
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: {{ .Values.memory | quote }}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: data, mountPath: /var/lib/mysql}
            - {name: secrets, mountPath: /run/secrets/mariadb}
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: {{ .Release.Name | quote }}
        - name: secrets
          secret:
            secretName: {{ .Release.Name | quote }}
