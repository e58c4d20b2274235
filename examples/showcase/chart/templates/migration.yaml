{{- if .Values.migration }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-migrate
  annotations:
    helm.sh/hook: pre-upgrade
spec:
  backoffLimit: 0
  template:
    metadata:
      annotations:
        sandbox.helmspoke.io/outcome: {{ .Values.migration }}
    spec:
      restartPolicy: Never
      containers:
        - name: migrate
          image: example/{{ .Chart.Name }}:{{ .Chart.Version }}
{{- end }}
