{{- define "foldline.name" -}}
{{ ternary .Release.Name (printf "%s-foldline" .Release.Name) (contains "foldline" .Release.Name) | trunc 63 }}
{{- end }}

{{- define "foldline.selector" -}}
app.kubernetes.io/name: foldline
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "foldline.metadata" -}}
name: {{ include "foldline.name" . }}
labels:
  {{- include "foldline.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}
