{{- /*
Once the hub is gone, nobody would take its finalizers off, and deleting a release, its namespace
or the CRDs would hang. The hub's own account is gone by then too, so the Job brings one.
*/}}
{{- define "hub.cleanupHook" -}}
annotations:
  helm.sh/hook: post-delete
  helm.sh/hook-weight: {{ quote . }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
{{- if .Values.cleanup.enabled }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: helmspoke-cleanup
  namespace: {{ .Release.Namespace | quote }}
  {{- include "hub.cleanupHook" 0 | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: helmspoke-cleanup:{{ .Release.Namespace }}
  {{- include "hub.cleanupHook" 0 | nindent 2 }}
rules:
  - apiGroups: [helmspoke.io]
    resources: [helmreleases, helmreleasesets]
    verbs: [get, list, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: helmspoke-cleanup:{{ .Release.Namespace }}
  {{- include "hub.cleanupHook" 0 | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: helmspoke-cleanup:{{ .Release.Namespace }}
subjects:
  - kind: ServiceAccount
    name: helmspoke-cleanup
    namespace: {{ .Release.Namespace | quote }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: helmspoke-cleanup
  namespace: {{ .Release.Namespace | quote }}
  {{- include "hub.cleanupHook" 1 | nindent 2 }}
spec:
  backoffLimit: 3
  template:
    metadata:
      labels: {{- merge (dict "app.kubernetes.io/name" "helmspoke-cleanup") .Values.podLabels | toYaml | nindent 8 }}
    spec:
      serviceAccountName: helmspoke-cleanup
      restartPolicy: Never
      enableServiceLinks: false
      securityContext: {{- include "hub.podSecurityContext" . | nindent 8 }}
      {{- include "hub.placement" . | nindent 6 }}
      containers:
        - name: cleanup
          image: {{ include "hub.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - cleanup
            - --name={{ .Values.name }}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
{{- end }}
