{{- /*
The console's own account. It changes nothing itself: it acts only as a user. One copy of the fleet
serves all users, and each sees only what RBAC lets them list.
*/}}
{{- define "console.fleetRules" -}}
- apiGroups: [helmspoke.io]
  resources: [helmreleases, helmreleasesets]
  verbs: [list, watch]
- apiGroups: [sources.helmspoke.io]
  resources: [buckets, gitrepositories, helmrepositories, ocirepositories]
  verbs: [list, watch]
{{- end }}

{{- define "console.subjects" -}}
subjects:
  - kind: ServiceAccount
    name: helmspoke-console
    namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{- if (.Values.console).enabled }}
{{- $name := printf "helmspoke-console:%s" .Release.Namespace }}
{{- $watched := .Values.watchNamespaces | default list }}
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
  - apiGroups: [helmspoke.io]
    resources: [targetclusters]
    verbs: [list, watch]
  {{- if not $watched }}
  {{- include "console.fleetRules" . | nindent 2 }}
  {{- end }}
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
{{ include "console.subjects" . }}
{{- range $namespace := append $watched .Release.Namespace | uniq }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels: {{- include "console.labels" $ | nindent 4 }}
rules:
  {{- if has $namespace $watched }}
  {{- include "console.fleetRules" $ | nindent 2 }}
  {{- end }}
  {{- if eq $namespace $.Release.Namespace }}
  # While no hub leads, pages say that they are not live.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [helmspoke-hub]
    verbs: [get, list]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels: {{- include "console.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name }}
{{ include "console.subjects" $ }}
{{- end }}
{{- end }}
