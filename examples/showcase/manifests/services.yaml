# Two releases that start well.
apiVersion: helmspoke.io/v1
kind: HelmRelease
metadata:
  name: cache
spec:
  cluster: west
  chart:
    spec:
      chart: redis
      version: 7.x
      sourceRef: {kind: HelmRepository, name: charts}
  values: {replicas: 3, port: 6379, host: cache.west.example}
  produces:
    - {kind: ConfigMap, name: cache-endpoint, keys: [host], as: cache}
---
apiVersion: helmspoke.io/v1
kind: HelmRelease
metadata:
  name: reports
spec:
  cluster: east
  chart:
    spec:
      chart: reports
      version: 1.4.0
      sourceRef: {kind: HelmRepository, name: charts}
  upgrade:
    remediation: {retries: 0}
