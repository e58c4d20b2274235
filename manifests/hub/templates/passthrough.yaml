{{- /* The hub checks agents' certificates itself, so nothing in front of it may end TLS. */}}
{{- with .Values.passthrough }}
{{- if ne .kind "None" }}
{{- $sessions := dict "name" "helmspoke-hub" "portName" "tls-sessions" "port" $.Values.service.port "host" (required "passthrough.host is required: the name that agents dial" .host) }}
{{- $enroll := dict "name" "helmspoke-hub-enroll" "portName" "tls-enroll" "port" $.Values.service.enrollPort "host" (required "passthrough.enrollHost is required: a second name, for enrolment" .enrollHost) }}
{{- if eq .host .enrollHost }}
{{- fail "passthrough.host and passthrough.enrollHost must differ: passthrough routes by name alone" }}
{{- end }}
{{- $options := . }}
{{- range list $sessions $enroll }}
---
{{- if eq $options.kind "Ingress" }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ .name }}
  {{- include "hub.metadata" $ | nindent 2 }}
  annotations: {{- merge (deepCopy $options.annotations) (dict "nginx.ingress.kubernetes.io/ssl-passthrough" "true") | toYaml | nindent 4 }}
spec:
  {{- with $options.ingressClassName }}
  ingressClassName: {{ quote . }}
  {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: helmspoke-hub, port: {number: {{ .port }}}}
{{- else if eq $options.kind "Route" }}
apiVersion: route.openshift.io/v1
kind: Route
metadata:
  name: {{ .name }}
  {{- include "hub.metadata" $ | nindent 2 }}
  {{- with $options.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  host: {{ quote .host }}
  to: {kind: Service, name: helmspoke-hub}
  port: {targetPort: {{ .portName }}}
  tls: {termination: passthrough}
{{- else }}
apiVersion: gateway.networking.k8s.io/{{ $options.tlsRouteVersion }}
kind: TLSRoute
metadata:
  name: {{ .name }}
  {{- include "hub.metadata" $ | nindent 2 }}
  {{- with $options.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- if not $options.parentRefs }}
  {{- fail "passthrough.parentRefs is required: the Gateway with a Passthrough listener" }}
  {{- end }}
  parentRefs: {{- toYaml $options.parentRefs | nindent 4 }}
  hostnames: [{{ quote .host }}]
  rules:
    - backendRefs: [{name: helmspoke-hub, port: {{ .port }}}]
{{- end }}
{{- end }}
{{- end }}
{{- end }}
