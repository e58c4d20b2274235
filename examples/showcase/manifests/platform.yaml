# What every cluster runs. One cluster stays on an older ingress.
apiVersion: helmspoke.io/v1
kind: HelmReleaseSet
metadata:
  name: ingress
spec:
  clusterSelector:
    matchExpressions: [{key: shop.example.com/ring, operator: Exists}]
  template:
    spec:
      chart:
        spec:
          chart: ingress
          version: 4.12.x
          sourceRef: {kind: HelmRepository, name: charts}
  overrides:
    - clusterSelector:
        matchLabels: {shop.example.com/legacy: "true"}
      chart: {version: 4.10.x}
---
apiVersion: helmspoke.io/v1
kind: HelmReleaseSet
metadata:
  name: metrics
spec:
  clusterSelector:
    matchExpressions: [{key: shop.example.com/ring, operator: Exists}]
  template:
    spec:
      chart:
        spec:
          chart: metrics
          version: 0.x
          sourceRef: {kind: HelmRepository, name: charts}
      values:
        settings:
          CLUSTER: ${cluster.name}
