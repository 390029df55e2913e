{{- if and .Values.config .Values.existingConfigSecret }}
{{- fail "Set config or existingConfigSecret, not both." }}
{{- end }}
{{- if not .Values.existingConfigSecret }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "foldline.metadata" . | nindent 2 }}
data:
  foldline.yaml: |
    {{- toYaml .Values.config | nindent 4 }}
{{- end }}
