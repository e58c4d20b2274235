apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ if .Values.outcome }}1{{ else }}0{{ end }}
  selector:
    matchLabels: {app: {{ .Release.Name }}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
      {{- with .Values.outcome }}
      annotations: {sandbox.helmspoke.io/outcome: {{ . }}}
      {{- end }}
    spec:
      serviceAccountName: {{ .Release.Name }}
      containers:
        - {name: main, image: "example:{{ .Values.tag }}"}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  selector: {app: {{ .Release.Name }}}
  ports: [{port: 80}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ .Release.Name }}
spec:
  defaultBackend:
    service: {name: {{ .Release.Name }}, port: {number: 80}}
