# On the hub. Replace ${REGISTRY} with the registry's host and port.
apiVersion: sources.helmspoke.io/v1
kind: OCIRepository
metadata:
  name: shop
spec:
  url: oci://${REGISTRY}/gates/shop
  ref: {semver: 1.x}
  insecure: true  # the sandbox's registry has no TLS
  interval: 2s
---
apiVersion: helmspoke.io/v1
kind: HelmReleaseSet
metadata:
  name: shop
spec:
  clusterSelector:
    matchLabels: {shop: "yes"}
  template:
    spec:
      chartRef: {kind: OCIRepository, name: shop}
  rollout:
    onFailure: Rollback
    waves:
      - name: canary
        clusterSelector:
          matchLabels: {ring: "0"}
        soak: 30s
      - name: prod
        clusterSelector: {}
        approval: Manual
        windows:
          # Every other minute. On a real fleet, it might be "0 2 * * Tue,Wed" for 3h.
          - {schedule: "*/2 * * * *", duration: 1m, timeZone: Europe/Berlin}
