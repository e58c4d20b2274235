{{- /*
Helm never upgrades what is in a chart's crds folder, so these are templates. The annotation keeps
them, and with them every release, when the chart is uninstalled.
*/}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "definitions/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- if eq ($crd.kind | default "") "CustomResourceDefinition" }}
{{- if semverCompare "<1.30-0" $.Capabilities.KubeVersion.Version }}
{{- range $crd.spec.versions }}
{{- $_ := unset . "selectableFields" }}
{{- end }}
{{- end }}
---
{{ merge $crd (dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep"))) | toYaml }}
{{- end }}
{{- end }}
{{- end }}
