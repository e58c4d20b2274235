# The showcase fills in the addresses of the sandbox's servers.
apiVersion: sources.helmspoke.io/v1
kind: HelmRepository
metadata:
  name: charts
spec:
  url: ${CHARTS_URL}
  interval: 10m
---
apiVersion: sources.helmspoke.io/v1
kind: GitRepository
metadata:
  name: config
spec:
  url: ${PLATFORM_URL}
  interval: 10m
---
apiVersion: sources.helmspoke.io/v1
kind: OCIRepository
metadata:
  name: feature-flags
spec:
  url: ${ORG_CONFIG_URL}
  insecure: true  # the sandbox's registry has no TLS
  interval: 10m
