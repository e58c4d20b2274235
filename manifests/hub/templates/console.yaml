{{- /*
The console for a team. Its Pods have a name of their own, so no Service or budget of the hub selects
them. After `helm upgrade --reuse-values` from an earlier chart, any of its values may be absent.
*/}}
{{- if (.Values.console).enabled }}
{{- $console := .Values.console }}
{{- $oidc := $console.oidc | default dict }}
{{- $service := $console.service | default dict }}
{{- $ingress := $console.ingress | default dict }}
{{- $url := required "console.url is required: the address that users open, such as https://helmspoke.example.com" $console.url | trimSuffix "/" }}
{{- $issuer := required "console.oidc.issuer is required: the URL of the OpenID Connect provider at which users sign in" $oidc.issuer }}
{{- $client := required (printf "console.oidc.clientId is required: register a client at the provider, with the redirect URI %s/auth/callback" $url) $oidc.clientId }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: helmspoke-console
  {{- include "console.metadata" . | nindent 2 }}
spec:
  replicas: 1  # sessions are in its memory
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "console.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "console.labels" . | fromYaml) ($console.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with $console.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: helmspoke-console
      enableServiceLinks: false
      securityContext: {{- include "hub.podSecurityContext" . | nindent 8 }}
      {{- include "hub.placement" (dict "Values" (omit .Values "affinity" "topologySpreadConstraints")) | nindent 6 }}
      containers:
        - name: console
          image: {{ include "hub.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - ui
            - --listen=0.0.0.0:8080
            {{- $flags := dict
              "public-url" $url
              "namespace" (join "," .Values.watchNamespaces)
              "session-lifetime" $console.sessionLifetime
              "oidc-issuer" $issuer
              "oidc-client-id" $client
              "oidc-client-secret-file" (and $oidc.clientSecretName "/etc/helmspoke/client/clientSecret")
              "oidc-ca-file" (and $oidc.caConfigMapName "/etc/helmspoke/provider/ca.crt")
              "oidc-scopes" (join "," $oidc.scopes)
              "oidc-username-claim" $oidc.usernameClaim
              "oidc-username-prefix" (dig "usernamePrefix" "oidc:" $oidc | default "-")
              "oidc-groups-claim" $oidc.groupsClaim
              "oidc-groups-prefix" (dig "groupsPrefix" "oidc:" $oidc | default "-")
              "oidc-groups" (join "," ($console.impersonation).groups)
            }}
            {{- range $flag, $value := $flags }}
            {{- if $value }}
            - {{ printf "--%s=%s" $flag $value | quote }}
            {{- end }}
            {{- end }}
          {{- with $console.extraEnv }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{- toYaml ($console.resources | default dict) | nindent 12 }}
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if $oidc.clientSecretName }}
            - {name: client, mountPath: /etc/helmspoke/client, readOnly: true}
            {{- end }}
            {{- if $oidc.caConfigMapName }}
            - {name: provider, mountPath: /etc/helmspoke/provider, readOnly: true}
            {{- end }}
      volumes:
        - name: tmp
          emptyDir: {sizeLimit: 64Mi}
        {{- with $oidc.clientSecretName }}
        - name: client
          secret:
            secretName: {{ quote . }}
            items: [{key: clientSecret, path: clientSecret}]
        {{- end }}
        {{- with $oidc.caConfigMapName }}
        - name: provider
          configMap:
            name: {{ quote . }}
            items: [{key: ca.crt, path: ca.crt}]
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: helmspoke-console
  {{- include "console.metadata" . | nindent 2 }}
  {{- with $service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $service.type | default "ClusterIP" }}
  selector: {{- include "console.selector" . | nindent 4 }}
  ports:
    - {name: http, port: {{ $service.port | default 80 }}, targetPort: http}
{{- if $ingress.enabled }}
{{- $host := (urlParse $url).hostname }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: helmspoke-console
  {{- include "console.metadata" . | nindent 2 }}
  annotations: {{- merge (deepCopy ($ingress.annotations | default dict)) (dict "nginx.ingress.kubernetes.io/proxy-buffering" "off") | toYaml | nindent 4 }}
spec:
  {{- with $ingress.ingressClassName }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ quote $host }}]
      {{- with $ingress.tlsSecretName }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: helmspoke-console, port: {name: http}}
{{- end }}
{{- end }}
