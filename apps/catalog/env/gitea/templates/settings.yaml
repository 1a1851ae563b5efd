# The image turns GITEA__section__KEY into app.ini at every start.
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name | quote }}
stringData:
  GITEA_APP_INI: /var/lib/gitea/config/app.ini
  GITEA__security__INSTALL_LOCK: "true"
  GITEA__security__SECRET_KEY: {{ .Values.secretKey | quote }}
  GITEA__service__DISABLE_REGISTRATION: {{ not .Values.registration | quote }}
  GITEA__openid__ENABLE_OPENID_SIGNIN: "false"
  # Members get an account at their first sign-in. One that exists is joined only with its password.
  GITEA__oauth2_client__ENABLE_AUTO_REGISTRATION: "true"
  GITEA__oauth2_client__USERNAME: preferred_username
  GITEA__oauth2_client__ACCOUNT_LINKING: login
  # A restart ends all sessions, which Gitea has no other way to do for a member.
  GITEA__session__PROVIDER: memory
  # Its webhooks may also tell dodo of a push, whose portal has a private address here.
  GITEA__webhook__ALLOWED_HOST_LIST: external,portal.{{ .Values.dodo.domain }}
  GITEA__database__DB_TYPE: postgres
  GITEA__database__HOST: {{ .Release.Name }}--db:5432
  GITEA__database__NAME: gitea
  GITEA__database__USER: gitea
  GITEA__database__PASSWD: {{ .Values.databasePassword | quote }}
  GITEA__server__DOMAIN: {{ include "gitea.host" . | quote }}
  GITEA__server__ROOT_URL: {{ include "gitea.url" . | quote }}
  GITEA__server__HTTP_PORT: "3000"
  GITEA__server__START_SSH_SERVER: "true"
  GITEA__server__SSH_DOMAIN: {{ include "gitea.sshHost" . | quote }}
  GITEA__server__SSH_PORT: {{ include "gitea.sshPort" . | quote }}
  GITEA__server__SSH_LISTEN_PORT: "2222"
  GITEA__server__SSH_SERVER_HOST_KEYS: /etc/gitea-ssh/key
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}--ssh
stringData:
  key: {{ .Values.hostKey | quote }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}--admin
stringData:
  password: {{ .Values.adminPassword | quote }}
  {{- with .Values.dodo.oidc }}
  clientSecret: {{ .clientSecret | quote }}
  {{- end }}
