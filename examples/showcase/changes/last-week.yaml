# A merge patch. It is approved and passes, so that the set has a history.
kind: HelmReleaseSet
metadata:
  name: storefront
spec:
  template:
    spec:
      chart:
        spec: {version: 2.4.0}
