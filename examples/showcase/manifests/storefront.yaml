# Each version goes to the canary, and then waits for a person.
apiVersion: helmspoke.io/v1
kind: HelmReleaseSet
metadata:
  name: storefront
spec:
  clusterSelector:
    matchExpressions: [{key: shop.example.com/ring, operator: In, values: [canary, production]}]
  template:
    spec:
      chart:
        spec:
          chart: storefront
          version: 2.3.1
          sourceRef: {kind: HelmRepository, name: charts}
      dependsOn: [{kind: HelmReleaseSet, name: ingress}]
      valuesRef:
        - {kind: GitRepository, name: config, path: values/storefront.yaml}
        - {kind: OCIRepository, name: feature-flags, path: flags.yaml, under: settings}
  rollout:
    waves:
      - name: canary
        clusterSelector:
          matchLabels: {shop.example.com/ring: canary}
      - name: production
        clusterSelector: {}
        approval: Manual
