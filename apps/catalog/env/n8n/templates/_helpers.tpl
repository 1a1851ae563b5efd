{{- define "n8n.email" }}{{ .Values.email | default (print "admin@" .Values.dodo.domain) }}{{ end }}
