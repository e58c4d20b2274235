# On the hub. Replace ${REGISTRY} with the registry's host and port.
apiVersion: sources.helmspoke.io/v1
kind: HelmRepository
metadata:
  name: helmspoke
spec:
  type: oci
  url: oci://${REGISTRY}/helmspoke
---
apiVersion: helmspoke.io/v1
kind: HelmReleaseSet
metadata:
  name: agents
spec:
  clusterSelector: {}
  template:
    spec:
      chart:
        spec:
          chart: helmspoke-agent
          version: 0.2.0              # change this to upgrade
          sourceRef: {kind: HelmRepository, name: helmspoke}
      releaseName: helmspoke-agent
      targetNamespace: helmspoke-agent
      adopt: true                     # take over the release that you installed by hand
      deletionPolicy: Orphan          # or deleting this set would uninstall every agent
      valuesFrom:                     # each cluster's own values, such as its proxy
        - {kind: Secret, name: helmspoke-agent-values}
      values:
        token: ""                     # it is spent
        image: {tag: "", digest: ""}  # follow the chart's version
      upgrade:
        remediation: {remediateLastFailure: true}  # the old agent rolls back a Pod that can't start
  rollout:
    maxUnavailable: 10%
    waves:
      - name: canary
        clusterSelector:
          matchLabels: {ring: "0"}
        soak: 30m
      - name: early
        clusterSelector:
          matchLabels: {ring: "1"}
        soak: 1h
      - name: all
        clusterSelector: {}
        approval: Manual
