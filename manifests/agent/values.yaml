# The enrolment token that `helmspoke cluster add` prints. It works once; after that the agent uses
# its own certificate, which it keeps in a Secret that outlives this chart.
token: ""
# Or a Secret of yours that holds the token.
existingSecret:
  name: ""
  key: token

# The token carries the hub's addresses. Set these (host:port) to dial others.
hubAddress: ""
enrollAddress: ""

# Let releases send the Secrets that they produce to the hub.
allowSecretExport: false
# How many Helm processes may be busy at once. 0: the agent's default.
concurrency: 0
# How long running Helm actions have to finish when the Pod is stopped.
gracePeriodSeconds: 100
# RollingUpdate or Recreate. Empty: RollingUpdate, unless two Pods would share the cache or a claim.
updateStrategy: ""

helm:
  # secret, configmap or sql.
  storageDriver: secret
  # A Secret with PostgreSQL's connection string: for the sql driver, or to move history out of it.
  sqlSecret:
    name: ""
    key: connectionString
  # full, or reason-only to keep Helm's error text in this cluster.
  errors: full

# What `helmspoke plan` may show of this cluster: full, paths (no values) or "off".
plans: full

rbac:
  # What a release without a ServiceAccount may do. Empty: nothing.
  clusterRole: cluster-admin
  # Grant that role only in these namespaces. Empty: in the whole cluster.
  namespaces: []
  # With a narrower role, let the agent act as a release's ServiceAccount, and request its tokens for
  # cloud identities. That is any account.
  impersonate: false

# An HTTP proxy for the hub and for sources. The API server, Services and the clouds' metadata
# services are always dialled directly.
proxy:
  url: ""
  except: []

# The volume for downloaded charts and values, such as {persistentVolumeClaim: {claimName: cache}}.
# Empty: an emptyDir.
cacheVolume: {}

image:
  # Where you pushed the image that Dockerfile.agent builds.
  repository: helmspoke-agent
  # Empty: the chart's appVersion.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The memory request is for the agent with ten large charts, and one Helm process for such a chart.
# Under the limit, Helm can install all ten at once. See docs/performance.md#sizing.
# ephemeral-storage is for the cache's 2 GiB and for downloads under way. Without this request, GKE
# Autopilot evicts the Pod at 1 GiB. Lower it if the cache is on a volume of its own.
resources:
  requests: {cpu: 100m, memory: 384Mi, ephemeral-storage: 4Gi}
  limits: {memory: 2Gi}

podDisruptionBudget:
  enabled: false
  maxUnavailable: 1

# These two need the Prometheus Operator's CRDs.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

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

# These give the agent a cloud identity: see docs/cloud.md.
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
topologySpreadConstraints: []

# More flags for `helmspoke agent`, and more for its container.
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
