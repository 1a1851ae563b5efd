{{- /* These take the app's Values, name and env, and of one process its name, instance, replicas and command. */}}

{{- define "deployment" }}
{{- if not .Values.dodo.awaitsCode }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .instance | quote }}
spec:
  replicas: {{ .replicas }}
  {{- if .rolls }}
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
  {{- else }}
  strategy: {type: Recreate}
  {{- end }}
  {{- if not (and .tcp (hasPrefix "/" .Values.health)) }}
  # With no HTTP check, a program that exits at once would count as ready.
  minReadySeconds: 3
  {{- end }}
  selector:
    matchLabels:
      app.kubernetes.io/instance: {{ .instance | quote }}
  template:
    {{- include "pod" . | nindent 4 }}
{{- end }}
{{- end }}

{{- define "pod" -}}
{{- $drains := and .tcp .rolls (gt (int .Values.grace) 0) -}}
{{- $shared := list }}{{ range .Values.dodo.mounts }}{{ $shared = uniq (append $shared .volume) }}{{ end -}}
metadata:
  labels:
    app.kubernetes.io/instance: {{ .instance | quote }}
    dodo/process: {{ .process | quote }}
    {{- if .Values.volumes }}
    dodo/volumes: {{ .name | quote }}
    {{- end }}
    {{- range $shared }}
    shares.dodo/{{ . }}: "true"
    {{- end }}
  annotations:
    checksum/env: {{ toJson .env | sha256sum | quote }}
spec:
  automountServiceAccountToken: false
  enableServiceLinks: false
  {{- if .once }}
  restartPolicy: Never
  {{- end }}
  # After its drain a program has 10 s, as with docker stop.
  terminationGracePeriodSeconds: {{ if $drains }}{{ add .Values.grace 10 }}{{ else }}{{ max .Values.grace 1 }}{{ end }}
  {{- with .Values.dodo.arch }}
  nodeSelector: {kubernetes.io/arch: {{ quote . }}}
  {{- end }}
  {{- if .Values.dodo.pullSecret }}
  imagePullSecrets: [{name: {{ .name }}.pull}]
  {{- end }}
  {{- if or .Values.volumes $shared }}
  # Whichever user the image has, it can write to its volumes.
  securityContext: {fsGroup: 1000, fsGroupChangePolicy: OnRootMismatch}
  # A volume is mounted on one node at a time.
  affinity:
    podAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        {{- if .Values.volumes }}
        - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {dodo/volumes: {{ $.name | quote }}}}}
        {{- end }}
        {{- range $shared }}
        - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {shares.dodo/{{ . }}: "true"}}}
        {{- end }}
  volumes:
    {{- range $shared }}
    - {name: shared--{{ . }}, persistentVolumeClaim: {claimName: {{ quote . }}}}
    {{- end }}
    {{- range $volume, $v := .Values.volumes }}
    - name: {{ $volume | quote }}
      persistentVolumeClaim:
        claimName: {{ $.name }}--{{ $volume }}
    {{- end }}
  {{- end }}
  containers:
    - name: app
      image: {{ .Values.image | quote }}
      {{- if .command }}
      command: {{ template "words" .command }}
      {{- else if .Values.command }}
      args: {{ template "words" .Values.command }}
      {{- end }}
      {{- if .env }}
      envFrom:
        - secretRef:
            name: {{ .name | quote }}
      {{- end }}
      {{- if and .tcp (ne .Values.health "none") }}
      {{- $check := dict "tcpSocket" (dict "port" (atoi (first .tcp))) }}
      {{- if hasPrefix "/" .Values.health }}{{ $check = dict "httpGet" (dict "port" (atoi (first .tcp)) "path" .Values.health) }}{{ end }}
      startupProbe: {{ toJson (merge (dict "periodSeconds" 1 "timeoutSeconds" 5 "failureThreshold" 600) $check) }}
      readinessProbe: {{ toJson (merge (dict "periodSeconds" 2 "timeoutSeconds" 5 "failureThreshold" 3) $check) }}
      livenessProbe: {{ toJson (merge (dict "periodSeconds" 15 "timeoutSeconds" 10 "failureThreshold" 4) $check) }}
      {{- end }}
      {{- if $drains }}
      # It gets no new request by now. Most programs would drop those that they have, at the signal to stop.
      lifecycle: {preStop: {sleep: {seconds: {{ .Values.grace }}}}}
      {{- end }}
      resources:
        requests: {cpu: 1m, memory: 4Mi}
        limits:
          memory: {{ .Values.memory | quote }}
          {{- with .Values.cpu }}
          cpu: {{ . | quote }}
          {{- end }}
      {{- if or .Values.volumes $shared }}
      volumeMounts:
        {{- range .Values.dodo.mounts }}
        - {name: shared--{{ .volume }}, mountPath: {{ quote .path }}, subPath: {{ quote .folder }}, readOnly: {{ .readOnly }}}
        {{- end }}
        {{- range $volume, $v := .Values.volumes }}
        - {name: {{ $volume | quote }}, mountPath: {{ $v.path | quote }}}
        {{- end }}
      {{- end }}
{{- end }}

{{- /* Kubernetes would expand $(NAME), and reads $$ as $. */}}
{{- define "words" }}[{{ range . }}{{ replace "$" "$$" . | quote }}, {{ end }}]{{ end }}
