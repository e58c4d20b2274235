# A merge patch for a spec. It is approved and passes, so that the set has a history.
HelmReleaseSet/storefront:
  template:
    spec:
      chart:
        spec: {version: 2.4.0}
