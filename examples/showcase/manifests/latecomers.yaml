# Applied once a Pod of cache crashes. The first waits for cache, and the second for the first.
apiVersion: helmspoke.io/v1
kind: HelmRelease
metadata:
  name: recommendations
spec:
  cluster: east
  chart:
    spec:
      chart: recommendations
      version: 0.x
      sourceRef: {kind: HelmRepository, name: charts}
  dependsOn: [{name: cache, healthy: true}]
  valuesFrom:
    - kind: HelmRelease
      name: cache
      output: cache-endpoint
      valuesKey: host
      targetPath: settings.CACHE_HOST
---
apiVersion: helmspoke.io/v1
kind: HelmRelease
metadata:
  name: newsletter
spec:
  cluster: north
  chart:
    spec:
      chart: newsletter
      version: 0.x
      sourceRef: {kind: HelmRepository, name: charts}
  dependsOn: [{name: recommendations}, {name: orders-api}]
