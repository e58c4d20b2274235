apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app: {{ .Release.Name }}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
    spec:
      containers:
        - name: {{ .Chart.Name }}
          image: example/{{ .Chart.Name }}:{{ .Chart.Version }}
          ports:
            - containerPort: {{ .Values.port }}
          resources:
            limits: {memory: {{ .Values.memory }}}
          {{- if .Values.settings }}
          envFrom:
            - configMapRef: {name: {{ .Release.Name }}-settings}
          {{- end }}
