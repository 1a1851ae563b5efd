{{- $name := .Release.Name }}
{{- $tcp := list }}
{{- $udp := list }}
{{- range .Values.dodo.processes }}{{ if and (eq .name "web") $.Values.dodo.port }}{{ $tcp = append $tcp $.Values.dodo.port }}{{ end }}{{ end }}
{{- range .Values.dodo.websites }}{{ $tcp = append $tcp .port }}{{ end }}
{{- range .Values.ports }}{{ $tcp = append $tcp (toString .) }}{{ end }}
{{- range .Values.dodo.ports }}
  {{- if eq .protocol "UDP" }}{{ $udp = append $udp .port }}{{ else }}{{ $tcp = append $tcp .port }}{{ end }}
{{- end }}
{{- $tcp = uniq (compact $tcp) }}
{{- range concat $tcp $udp }}
  {{- if not (and (regexMatch "^[1-9][0-9]{0,4}$" .) (le (atoi .) 65535)) }}{{ fail (printf "%q is no port; give the number that the image listens on, such as 8080" .) }}{{ end }}
{{- end }}
{{- if and (hasPrefix "/" .Values.health) (not $tcp) }}{{ fail "an HTTP health check needs a port; give one with --expose or --port" }}{{ end }}
{{- $env := dict }}
{{- with .Values.dodo.oidc }}{{ $env = dict "OIDC_ISSUER" (b64enc .issuer) "OIDC_CLIENT_ID" (b64enc .clientID) "OIDC_CLIENT_SECRET" (b64enc .clientSecret) }}{{ end }}
{{- with .Values.dodo.port }}{{ $_ := set $env "PORT" (b64enc .) }}{{ end }}
{{- range $key, $value := .Values.env }}{{ if not (kindIs "invalid" $value) }}{{ $_ := set $env $key (b64enc $value) }}{{ end }}{{ end }}
{{- if $env }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name | quote }}
data: {{ toJson $env }}
{{- end }}
{{- range $volume, $v := .Values.volumes }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ $name }}--{{ $volume }}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: {{ $v.size | default "1Gi" | quote }}}
{{- end }}
{{- if or $tcp $udp }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name | quote }}
spec:
  selector:
    app.kubernetes.io/instance: {{ $name | quote }}
  ports:
    {{- range $tcp }}
    - {name: tcp-{{ . }}, port: {{ . }}}
    {{- end }}
    {{- range uniq $udp }}
    - {name: udp-{{ . }}, port: {{ . }}, protocol: UDP}
    {{- end }}
{{- end }}
{{- with .Values.dodo.pullSecret }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}.pull
type: kubernetes.io/dockerconfigjson
data:
  .dockerconfigjson: {{ b64enc . }}
{{- end }}
{{- /* Two pods of one program must not share its volumes, unless its user says that they can. */}}
{{- $rolls := or (eq .Values.rollout "rolling") (and (eq .Values.rollout "auto") (not .Values.volumes)) }}
{{- $common := dict "Values" .Values "name" $name "env" $env "rolls" $rolls }}
{{- range .Values.dodo.processes }}
{{- $process := dict "process" .name "instance" (print $name "." .name) "command" .command "replicas" (toString .replicas) }}
{{- if eq .name "web" }}{{ $_ := set $process "instance" $name }}{{ $_ := set $process "tcp" $tcp }}{{ end }}
{{- template "deployment" merge $process $common }}
{{- end }}
{{- range $job, $c := .Values.cron }}
{{- if gt (len (print $name "." $job)) 52 }}{{ fail (printf "the names of the app and of its cron job %s may have 51 characters together" $job) }}{{ end }}
{{- if not $.Values.dodo.awaitsCode }}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ $name }}.{{ $job }}
spec:
  schedule: {{ $c.schedule | quote }}
  timeZone: {{ $c.timezone | default "Etc/UTC" | quote }}
  concurrencyPolicy: Forbid
  # Without a deadline, a job that has missed a hundred runs is slow to be scheduled.
  startingDeadlineSeconds: 3600
  successfulJobsHistoryLimit: 1
  failedJobsHistoryLimit: 1
  jobTemplate:
    spec:
      backoffLimit: 0
      # A run that hangs would hold up all later ones.
      activeDeadlineSeconds: 86400
      template:
        {{- include "pod" (merge (dict "process" $job "instance" (print $name ".cron") "command" $c.command "once" true) $common) | nindent 8 }}
{{- end }}
{{- end }}
