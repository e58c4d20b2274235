{{- /* The console's own account. It changes nothing itself: it acts only as a user. */}}
{{- if (.Values.console).enabled }}
{{- $name := printf "helmspoke-console:%s" .Release.Namespace }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: helmspoke-console
  {{- include "console.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "console.labels" . | nindent 4 }}
rules:
  # One copy of the fleet serves all users. Each sees only what RBAC lets them list.
  - apiGroups: [helmspoke.io]
    resources: [helmreleases, helmreleasesets, targetclusters, approvals]
    verbs: [list, watch]
  - apiGroups: [sources.helmspoke.io]
    resources: [buckets, gitrepositories, helmrepositories, ocirepositories]
    verbs: [list, watch]
  {{- range $resource := list "users" "groups" }}
  - apiGroups: [""]
    resources: [{{ $resource }}]
    verbs: [impersonate]
    {{- with get ($.Values.console.impersonation | default dict) $resource }}
    resourceNames: {{- toYaml . | nindent 6 }}
    {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "console.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: helmspoke-console
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
