# Merge patches for specs.

# This one passes the canary, and waits for an approval.
HelmReleaseSet/storefront:
  template:
    spec:
      chart:
        spec: {version: 2.5.0}
      values:
        replicas: 2
        memory: 384Mi
        minAvailable: 1
        settings: {PAGE_SIZE: 36, SEARCH: semantic}
  overrides:
    - clusterSelector:
        matchLabels: {shop.example.com/legacy: "true"}
      values:
        settings: {SEARCH: keyword}

# This one soaks on the canary, and then waits for the night.
HelmReleaseSet/checkout:
  template:
    spec:
      chart:
        spec: {version: 3.2.0}
  rollout:
    onFailure: Rollback
    waves:
      - name: canary
        clusterSelector:
          matchLabels: {shop.example.com/ring: canary}
        soak: 2h
      - name: production
        clusterSelector: {}
        windows:
          - {schedule: "0 2 * * Mon-Thu", duration: 3h, timeZone: Europe/Berlin}
    maxUnavailable: 1

# This one fails, in the Job that migrates its database.
HelmRelease/reports:
  chart:
    spec: {version: 1.5.0}
  values: {migration: fail}
