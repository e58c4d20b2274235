{{- with .Values.service }}
apiVersion: v1
kind: Service
metadata:
  name: helmspoke-hub
  {{- include "hub.metadata" $ | nindent 2 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .type }}
  {{- with .loadBalancerClass }}
  loadBalancerClass: {{ quote . }}
  {{- end }}
  {{- with .loadBalancerSourceRanges }}
  loadBalancerSourceRanges: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- with .externalTrafficPolicy }}
  externalTrafficPolicy: {{ . }}
  {{- end }}
  {{- with .ipFamilyPolicy }}
  ipFamilyPolicy: {{ . }}
  {{- end }}
  {{- with .ipFamilies }}
  ipFamilies: {{- toYaml . | nindent 4 }}
  {{- end }}
  selector: {{- include "hub.selector" $ | nindent 4 }}
  ports:
    - name: tls-sessions
      port: {{ .port }}
      targetPort: sessions
      {{- with .nodePort }}
      nodePort: {{ . }}
      {{- end }}
    - name: tls-enroll
      port: {{ .enrollPort }}
      targetPort: enroll
      {{- with .enrollNodePort }}
      nodePort: {{ . }}
      {{- end }}
{{- end }}
