{{/* A namespace holds one agent, so names within it are fixed. Cluster-wide names carry it. */}}
{{- define "agent.clusterName" -}}
helmspoke-agent:{{ .Release.Namespace }}
{{- end }}

{{- define "agent.selector" -}}
app.kubernetes.io/name: helmspoke-agent
{{- end }}

{{- define "agent.labels" -}}
{{ include "agent.selector" . }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/part-of: helmspoke
{{- end }}

{{- define "agent.metadata" -}}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "agent.labels" . | nindent 2 }}
{{- end }}

{{- define "agent.image" -}}
{{- with .Values.image -}}
{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}{{ with .digest }}@{{ . }}{{ end }}
{{- end }}
{{- end }}

{{- define "agent.subjects" -}}
subjects:
  - kind: ServiceAccount
    name: helmspoke-agent
    namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{/* OpenShift's restricted-v2 refuses ids outside the namespace's range, and fills in its own. */}}
{{- define "agent.podSecurityContext" -}}
{{- $context := .Values.podSecurityContext | default dict }}
{{- if .Capabilities.APIVersions.Has "security.openshift.io/v1" }}
{{- range list "runAsUser" "runAsGroup" "fsGroup" }}
{{- if eq (get $context . | toString) "65532" }}
{{- $context = omit $context . }}
{{- end }}
{{- end }}
{{- end }}
{{- toYaml $context }}
{{- end }}

{{/* The fields of the Pod's spec that come straight from the values. */}}
{{- define "agent.placement" -}}
{{- range list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
{{- if get $.Values . }}
{{ pick $.Values . | toYaml }}
{{- end }}
{{- end }}
{{- end }}
