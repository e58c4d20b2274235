{{- if and (eq .Values.helm.storageDriver "sql") (not .Values.helm.sqlSecret.name) }}
{{- fail "helm.storageDriver is sql: set helm.sqlSecret.name to a Secret with the connection string" }}
{{- end }}
{{- /* Two Pods can't share a cache, and may not be able to mount the same claim. */}}
{{- $exclusive := omit (.Values.cacheVolume | default dict) "emptyDir" "ephemeral" }}
{{- range .Values.extraVolumes }}
{{- $exclusive = or $exclusive .persistentVolumeClaim }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: helmspoke-agent
  {{- include "agent.metadata" . | nindent 2 }}
spec:
  replicas: 1
  strategy:
    {{- if eq (.Values.updateStrategy | default (ternary "RollingUpdate" "Recreate" (empty $exclusive))) "Recreate" }}
    type: Recreate
    {{- else }}
    # The old agent works until the new one is ready. The Lease lets only one of them act.
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
  selector:
    matchLabels: {{- include "agent.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "agent.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        checksum/token: {{ sha256sum .Values.token | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: helmspoke-agent
      enableServiceLinks: false  # they would set HELMSPOKE_* variables
      terminationGracePeriodSeconds: {{ add .Values.gracePeriodSeconds 20 }}
      securityContext: {{- include "agent.podSecurityContext" . | nindent 8 }}
      {{- include "agent.placement" . | nindent 6 }}
      containers:
        - name: agent
          image: {{ include "agent.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - agent
            - --namespace={{ .Release.Namespace }}
            - --cache-dir=/var/cache/helmspoke
            - --metrics-listen=0.0.0.0:8080
            - --grace-period={{ int .Values.gracePeriodSeconds }}s
            - --helm-storage-driver={{ .Values.helm.storageDriver }}
            - --helm-errors={{ .Values.helm.errors }}
            {{- /* YAML reads a bare off as false. An older image doesn't know the flag. */}}
            {{- if and (hasKey .Values "plans") (ne (toString .Values.plans) "full") }}
            - --plans={{ .Values.plans | default "off" }}
            {{- end }}
            {{- with .Values.hubAddress }}
            - --hub-address={{ . }}
            {{- end }}
            {{- with .Values.enrollAddress }}
            - --enroll-address={{ . }}
            {{- end }}
            {{- with .Values.concurrency }}
            - --concurrency={{ . }}
            {{- end }}
            {{- if .Values.allowSecretExport }}
            - --allow-secret-export
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - {name: HOME, value: /tmp}
            - name: HELMSPOKE_IDENTITY
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: HELMSPOKE_TOKEN
              valueFrom:
                secretKeyRef:
                  name: {{ .Values.existingSecret.name | default "helmspoke-agent-token" | quote }}
                  key: {{ ternary "token" .Values.existingSecret.key (empty .Values.existingSecret.name) | quote }}
                  optional: true  # an agent that has enrolled needs no token
            {{- if .Values.helm.sqlSecret.name }}
            - name: HELM_DRIVER_SQL_CONNECTION_STRING
              valueFrom:
                secretKeyRef: {{- toYaml .Values.helm.sqlSecret | nindent 18 }}
            {{- end }}
            {{- with .Values.proxy }}
            {{- if .url }}
            {{- range $name := list "HTTPS_PROXY" "https_proxy" "HTTP_PROXY" "http_proxy" }}
            - {name: {{ $name }}, value: {{ quote $.Values.proxy.url }}}
            {{- end }}
            {{- $cluster := list "$(KUBERNETES_SERVICE_HOST)" "localhost" "127.0.0.1" ".svc" ".cluster.local" }}
            {{- $metadata := list "169.254.169.254" "169.254.170.23" "metadata.google.internal" }}
            {{- $direct := concat $cluster $metadata .except }}
            {{- range $name := list "NO_PROXY" "no_proxy" }}
            - {name: {{ $name }}, value: {{ join "," $direct | quote }}}
            {{- end }}
            {{- end }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: cache, mountPath: /var/cache/helmspoke}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: tmp
          emptyDir: {}
        - name: cache
          {{- toYaml (.Values.cacheVolume | default (dict "emptyDir" dict)) | nindent 10 }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
