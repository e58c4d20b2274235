{{- if .Values.host }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-endpoint
data:
  host: {{ .Values.host }}
  port: {{ .Values.port | quote }}
{{- end }}
