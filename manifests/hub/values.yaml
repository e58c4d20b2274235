# The installation's name. Each installation in a cluster needs its own name and namespace.
name: helmspoke

# The host:port that agents dial. Empty: the passthrough host, or else the Service's name, which
# only this cluster can reach.
address: ""
# The host:port at which agents enrol. Empty: the host of `address`, at service.enrollPort.
enrollAddress: ""
# Other names or IP addresses that agents may dial. The Service's own name is always allowed.
extraHosts: []

# Take only releases whose label helmspoke.io/release-label is one of these. Empty: unlabelled ones.
watchReleaseLabels: []
# Take only releases in these namespaces, which must exist. The hub then has no right to the
# ConfigMaps and Secrets of any other. Empty: all.
watchNamespaces: []

# A TLS Secret in the hub's namespace that holds the CA to use, such as that of a cert-manager
# Certificate with isCA. It may be an intermediate. Empty: the hub makes its own.
caSecret: ""

cleanup:
  # After `helm uninstall`, run a Job that takes the hub's finalizers off, so that no deletion hangs.
  enabled: true

# One leads. The others stand by, and pass their connections on to it.
replicas: 2

crds:
  # Install and upgrade the CRDs. Uninstalling keeps them. Set false for a second installation.
  install: true

userRoles:
  # The ClusterRoles helmspoke-viewer, -planner, -approver and -editor. Only one installation in a
  # cluster can own them. null: as crds.install.
  install: null

admissionPolicies:
  # Refuse an approval or a rollback in another user's name. Needs Kubernetes 1.30 or later.
  install: true

service:
  type: ClusterIP
  port: 8443
  enrollPort: 8444
  nodePort: 0
  enrollNodePort: 0
  annotations: {}
  loadBalancerClass: ""
  loadBalancerSourceRanges: []
  externalTrafficPolicy: ""
  # For a dual-stack cluster. The hub listens on both IPv4 and IPv6.
  ipFamilyPolicy: ""
  ipFamilies: []

# Reach the hub through a proxy that routes by TLS server name and does not decrypt.
passthrough:
  # None, Ingress, TLSRoute, or OpenShift's Route.
  kind: None
  host: ""
  enrollHost: ""
  port: 443
  # An Ingress gets ingress-nginx's passthrough annotation. Add another controller's here.
  annotations: {}
  ingressClassName: ""
  # For TLSRoute: the Gateway, and the API version at which the cluster serves the kind.
  parentRefs: []
  tlsRouteVersion: v1alpha2

webhooks:
  # Serve Receivers over plain HTTP, behind the Service helmspoke-hub-webhooks.
  enabled: true
  service:
    type: ClusterIP
    port: 80
    nodePort: 0
    annotations: {}
    loadBalancerSourceRanges: []
  # An Ingress for /hook/. It must end TLS: a request's path is a secret, and some have the token.
  ingress:
    enabled: false
    host: ""
    ingressClassName: ""
    annotations: {}
    # The Secret with the host's certificate. Empty: the Ingress controller's default.
    tlsSecretName: ""

# The only hosts that Providers may send to, such as hooks.slack.com. Empty: none.
notificationHosts: []

# The console for a team. Its account may impersonate users: read docs/console-for-teams.md first.
# It shares the hub's image, security contexts, priorityClassName, nodeSelector and tolerations.
console:
  enabled: false
  # The address that users open, such as https://helmspoke.example.com.
  url: ""
  oidc:
    # The provider's URL, and the client there. Its redirect URI is `url`, and then /auth/callback.
    issuer: ""
    clientId: ""
    # A Secret with the key clientSecret. Empty: it is a public client.
    clientSecretName: ""
    # A ConfigMap with the provider's CA under ca.crt. Empty: the image's CAs.
    caConfigMapName: ""
    # Besides openid. Empty: email, profile, and groups if the provider has it.
    scopes: []
    # If the API server trusts the same provider, use its settings, so that the same bindings apply.
    usernameClaim: email
    usernamePrefix: "oidc:"
    groupsClaim: groups
    groupsPrefix: "oidc:"
  # The only users and groups that its account may impersonate, each with its prefix. Empty: all,
  # which makes that account as strong as an administrator's.
  impersonation:
    users: []
    groups: []
  sessionLifetime: 8h
  # It serves plain HTTP. What is in front of it must end TLS, and pass on the Host header.
  service:
    type: ClusterIP
    port: 80
    annotations: {}
  # An Ingress for the host of `url`.
  ingress:
    enabled: false
    ingressClassName: ""
    annotations: {}
    # The Secret with the host's certificate. Empty: the Ingress controller's default.
    tlsSecretName: ""
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 512Mi}
  podLabels: {}
  podAnnotations: {}
  # Such as HTTPS_PROXY, for the way to the provider.
  extraEnv: []

image:
  # Where you pushed the image that Dockerfile.hub builds.
  repository: helmspoke-hub
  # Empty: the chart's appVersion.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Values for the agent's chart, which `helmspoke cluster add` puts in the command that it prints.
# Unless they name an image, it is the hub's, with `agent` for the `hub` that ends its name.
agentValues: {}

# The request covers 500 clusters of ten releases, and the limit 5,000. See docs/performance.md.
resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 2Gi}

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# These two need the Prometheus Operator's CRDs.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
# A ConfigMap with the dashboard, labelled for Grafana's sidecar.
grafanaDashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}

# These two meet the restricted Pod Security level. OpenShift chooses the user and the groups itself,
# so there the chart leaves out each that is 65532.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

serviceAccount:
  annotations: {}
podLabels: {}
podAnnotations: {}
priorityClassName: ""
# The image is for x86-64. Set a label to null to remove it.
nodeSelector:
  kubernetes.io/os: linux
  kubernetes.io/arch: amd64
tolerations: []
affinity: {}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {app.kubernetes.io/name: helmspoke-hub}

# More flags for `helmspoke hub`, and more for its container.
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
