{{- /*
The roles for people and pipelines. Their names are fixed, so only one installation in a cluster can
own them: by default, the one that owns the CRDs. No rule has `*`, which would include status.
*/}}
{{- define "hub.viewerRules" -}}
- apiGroups: [helmspoke.io]
  resources: [helmreleases, helmreleasesets, targetclusters, approvals]
  verbs: [get, list, watch]
- apiGroups: [sources.helmspoke.io]
  resources: [buckets, gitrepositories, helmrepositories, ocirepositories]
  verbs: [get, list, watch]
- apiGroups: [notifications.helmspoke.io]
  resources: [alerts, providers, receivers]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [events]
  verbs: [get, list, watch]
# While no hub leads, the console says that it is not live.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [helmspoke-hub]
  verbs: [get, list]
{{- end }}

{{- define "hub.plannerRules" -}}
{{ include "hub.viewerRules" . }}
- apiGroups: [helmspoke.io]
  resources: [releaseplans]
  verbs: [create, get, delete]
{{- end }}

{{- define "hub.approverRules" -}}
{{ include "hub.plannerRules" . }}
- apiGroups: [helmspoke.io]
  resources: [approvals]
  verbs: [create, delete]
{{- end }}

{{- define "hub.editorRules" -}}
{{ include "hub.plannerRules" . }}
- apiGroups: [helmspoke.io]
  resources: [releaseinspections]
  verbs: [create, get, delete]
- apiGroups: [helmspoke.io]
  resources: [helmreleases, helmreleasesets]
  verbs: [create, update, patch, delete]
- apiGroups: [sources.helmspoke.io]
  resources: [buckets, gitrepositories, helmrepositories, ocirepositories]
  verbs: [create, update, patch, delete]
- apiGroups: [notifications.helmspoke.io]
  resources: [alerts, providers, receivers]
  verbs: [create, update, patch, delete]
{{- end }}

{{- $chosen := (.Values.userRoles | default dict).install }}
{{- if kindIs "bool" $chosen | ternary $chosen .Values.crds.install }}
{{- range list "viewer" "planner" "approver" "editor" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: helmspoke-{{ . }}
  labels: {{- include "hub.labels" $ | nindent 4 }}
rules: {{- include (printf "hub.%sRules" .) $ | nindent 2 }}
{{- end }}
{{- end }}
