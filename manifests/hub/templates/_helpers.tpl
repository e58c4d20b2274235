{{/* A namespace holds one hub, so names within it are fixed. Cluster-wide names carry it. */}}
{{- define "hub.clusterName" -}}
helmspoke-hub:{{ .Release.Namespace }}
{{- end }}

{{- define "hub.selector" -}}
app.kubernetes.io/name: helmspoke-hub
{{- end }}

{{- define "hub.labels" -}}
{{ include "hub.selector" . }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/part-of: helmspoke
{{- end }}

{{- define "hub.metadata" -}}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "hub.labels" . | nindent 2 }}
{{- end }}

{{- define "hub.image" -}}
{{- with .Values.image -}}
{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}{{ with .digest }}@{{ . }}{{ end }}
{{- end }}
{{- end }}

{{- define "hub.subjects" -}}
subjects:
  - kind: ServiceAccount
    name: helmspoke-hub
    namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{- define "hub.dataRule" -}}
# Inputs that live on the hub, and the copies of outputs.
- apiGroups: [""]
  resources: [configmaps, secrets]
  verbs: [get, list, watch, create, update, delete]
{{- end }}

{{/* OpenShift's restricted-v2 refuses ids outside the namespace's range, and fills in its own. */}}
{{- define "hub.podSecurityContext" -}}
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
{{- define "hub.placement" -}}
{{- range list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
{{- if get $.Values . }}
{{ pick $.Values . | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{/* What agents dial. Takes the root, an explicit address, a passthrough host and a port. */}}
{{- define "hub.dial" -}}
{{- $root := index . 0 }}
{{- if index . 1 }}
{{- index . 1 }}
{{- else if ne $root.Values.passthrough.kind "None" }}
{{- index . 2 }}:{{ $root.Values.passthrough.port }}
{{- else -}}
helmspoke-hub.{{ $root.Release.Namespace }}.svc:{{ index . 3 }}
{{- end }}
{{- end }}

{{- define "hub.address" -}}
{{ include "hub.dial" (list . .Values.address .Values.passthrough.host .Values.service.port) }}
{{- end }}

{{/* Unless it is set, enrolment is on the host of `address`, at the Service's other port. */}}
{{- define "hub.enrollAddress" -}}
{{- $address := .Values.enrollAddress }}
{{- if and (not $address) .Values.address (eq .Values.passthrough.kind "None") }}
{{- $address = regexReplaceAll ":[0-9]+$" .Values.address (printf ":%d" (int .Values.service.enrollPort)) }}
{{- end }}
{{- include "hub.dial" (list . $address .Values.passthrough.enrollHost .Values.service.enrollPort) }}
{{- end }}

{{- define "console.selector" -}}
app.kubernetes.io/name: helmspoke-console
{{- end }}

{{- define "console.labels" -}}
{{ merge (include "console.selector" . | fromYaml) (include "hub.labels" . | fromYaml) | toYaml }}
{{- end }}

{{- define "console.metadata" -}}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "console.labels" . | nindent 2 }}
{{- end }}
