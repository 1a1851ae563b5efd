apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}--db
stringData:
  POSTGRES_PASSWORD: {{ .Values.databasePassword | quote }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ .Release.Name }}--db
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: {{ .Values.storage | quote }}}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}--db
spec:
  selector:
    app.kubernetes.io/instance: {{ .Release.Name }}--db
  ports:
    - {name: postgresql, port: 5432}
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
        app.kubernetes.io/name: postgresql
        app.kubernetes.io/instance: {{ .Release.Name }}--db
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 999, runAsGroup: 999, fsGroup: 999, fsGroupChangePolicy: OnRootMismatch}
      containers:
        - name: postgresql
          image: postgres:17.10
          env:
            - {name: POSTGRES_USER, value: miniflux}
            - {name: POSTGRES_DB, value: miniflux}
            # These make a bare psql work.
            - {name: PGUSER, value: miniflux}
            - {name: PGDATABASE, value: miniflux}
            # initdb must own its folder, and the volume's root is not its own.
            - {name: PGDATA, value: /var/lib/postgresql/data/pgdata}
          envFrom:
            - secretRef:
                name: {{ .Release.Name }}--db
          ports:
            - {name: postgresql, containerPort: 5432}
          # The image sets the password only on an empty volume. This keeps it the secret's.
          startupProbe:
            exec:
              command:
                - sh
                - -ec
                - |
                  pg_isready -q -h 127.0.0.1
                  psql -q -v ON_ERROR_STOP=1 <<'SQL'
                  \getenv password POSTGRES_PASSWORD
                  ALTER ROLE CURRENT_USER PASSWORD :'password';
                  SQL
            periodSeconds: 1
            timeoutSeconds: 10
            failureThreshold: 1800
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: {{ .Values.databaseMemory | quote }}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql/data}
            - {name: shm, mountPath: /dev/shm}
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: {{ .Release.Name }}--db
        - {name: shm, emptyDir: {medium: Memory}}
