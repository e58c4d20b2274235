# What the agent needs for itself: its identity, its saved assignments and its Lease.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: helmspoke-agent
  {{- include "agent.metadata" . | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: helmspoke-agent
  {{- include "agent.metadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: helmspoke-agent
{{ include "agent.subjects" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "agent.clusterName" . }}
  labels: {{- include "agent.labels" . | nindent 4 }}
rules:
  # The UID of kube-system identifies the cluster.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  {{- if .Values.rbac.impersonate }}
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [impersonate, get]
  # A confined release trades its own account's token for a cloud identity.
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    verbs: [create]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "agent.clusterName" . }}
  labels: {{- include "agent.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "agent.clusterName" . }}
{{ include "agent.subjects" . }}
{{- /* What releases may do. A binding's role can't change, so the role is part of its name. */}}
{{- with $role := .Values.rbac.clusterRole }}
{{- range $.Values.rbac.namespaces | default (list "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if . }}RoleBinding{{ else }}ClusterRoleBinding{{ end }}
metadata:
  name: {{ include "agent.clusterName" $ }}:{{ $role }}
  {{- with . }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "agent.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ quote $role }}
{{ include "agent.subjects" $ }}
{{- end }}
{{- end }}
