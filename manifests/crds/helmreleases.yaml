# Generated from the API models by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: helmreleases.helmspoke.io
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: helmspoke.io
  scope: Namespaced
  names:
    kind: HelmRelease
    plural: helmreleases
    singular: helmrelease
    shortNames:
    - hsr
    categories:
    - helmspoke
  versions:
  - name: v1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Cluster
      type: string
      jsonPath: .spec.cluster
    - name: Namespace
      type: string
      jsonPath: .status.history[0].namespace
      priority: 1
    - name: Chart
      type: string
      jsonPath: .status.history[0].chartName
    - name: Version
      type: string
      jsonPath: .status.history[?(@.status=="deployed")].chartVersion
    - name: Wanted
      type: string
      jsonPath: .status.lastAttemptedRevision
      priority: 1
    - name: Revision
      type: integer
      jsonPath: .status.history[0].version
      priority: 1
    - name: Healthy
      type: string
      jsonPath: .status.conditions[?(@.type=="Healthy")].status
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Status
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
    selectableFields:
    - jsonPath: .spec.cluster
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        type: object
        description: One Helm release on one cluster.
        required:
        - spec
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            type: object
            properties:
              releaseName:
                type: string
                maxLength: 53
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                description: 'Helm''s name for it. Unset: `<targetNamespace>-<name>` if that is set, else
                  the name.'
              targetNamespace:
                type: string
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                description: 'Where the objects and Helm''s history go. Unset: this release''s namespace.'
              chart:
                type: object
                properties:
                  spec:
                    type: object
                    properties:
                      chart:
                        type: string
                        minLength: 1
                        maxLength: 2048
                        description: The chart's name in a `HelmRepository`, or its path in a `GitRepository`
                          or `Bucket`.
                      version:
                        type: string
                        maxLength: 2048
                        description: A version or a range, for a `HelmRepository`.
                      sourceRef:
                        type: object
                        properties:
                          name:
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            description: Its name.
                          namespace:
                            type: string
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            description: Another namespace, if the object's annotation `helmspoke.io/share-with`
                              allows it.
                          apiVersion:
                            type: string
                            minLength: 1
                            maxLength: 2048
                            description: 'Not needed: the source is always of `sources.helmspoke.io`.'
                          kind:
                            enum:
                            - HelmRepository
                            - GitRepository
                            - Bucket
                            type: string
                            description: Its kind.
                        required:
                        - name
                        - kind
                        description: The source.
                      interval:
                        type: string
                        maxLength: 64
                        pattern: ^(([0-9]+(?:\.[0-9]+)?)(ms|s|m|h|d))+$
                        description: 'How often to poll for a newer chart. Unset: the source''s `interval`.'
                      valuesFiles:
                        type: array
                        items:
                          type: string
                          minLength: 1
                          maxLength: 2048
                        description: Files in the source that, merged in order, replace the chart's `values.yaml`.
                      ignoreMissingValuesFiles:
                        type: boolean
                        description: Skip the `valuesFiles` that don't exist.
                      verify:
                        type: object
                        properties:
                          provider:
                            type: string
                            maxLength: 32
                            description: Only `cosign`.
                          secretRef:
                            type: object
                            properties:
                              name:
                                type: string
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                description: The Secret's name.
                              location:
                                enum:
                                - Hub
                                - Target
                                type: string
                                description: '`Hub`: in the source''s namespace on the hub. `Target`:
                                  in the release''s target namespace.'
                            required:
                            - name
                            description: Public keys under `*.pub`. Any one may have signed.
                          matchOIDCIdentity:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            description: 'matchOIDCIdentity is not supported: name a cosign public key
                              in secretRef.'
                            x-kubernetes-validations:
                            - rule: 'false'
                              message: 'matchOIDCIdentity is not supported: name a cosign public key in
                                secretRef'
                          trustedRootSecretRef:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            description: 'trustedRootSecretRef is not supported: name a cosign public
                              key in secretRef.'
                            x-kubernetes-validations:
                            - rule: 'false'
                              message: 'trustedRootSecretRef is not supported: name a cosign public key
                                in secretRef'
                        description: Require a signature on a chart from an OCI `HelmRepository`.
                        x-kubernetes-validations:
                        - rule: '!has(self.provider) || self.provider == ''cosign'''
                          message: 'provider must be cosign: sign with a cosign key and name it in secretRef'
                        - rule: has(self.secretRef)
                          message: 'keyless verification is not supported: name a cosign public key in
                            secretRef'
                      reconcileStrategy:
                        type: string
                        description: 'reconcileStrategy is not supported: remove it: a chart whose content
                          changed always upgrades.'
                        x-kubernetes-validations:
                        - rule: 'false'
                          message: 'reconcileStrategy is not supported: remove it: a chart whose content
                            changed always upgrades'
                    required:
                    - chart
                    - sourceRef
                    description: Which chart, and where.
                    x-kubernetes-validations:
                    - rule: '!has(self.verify) || self.sourceRef.kind == ''HelmRepository'''
                      message: 'verify is for an OCI HelmRepository: for Git, set verify on the GitRepository'
                  metadata:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: 'metadata is not supported: there is no HelmChart object to put it on;
                      use commonMetadata.'
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: 'metadata is not supported: there is no HelmChart object to put it on;
                        use commonMetadata'
                required:
                - spec
                description: A chart within a source.
              chartRef:
                type: object
                properties:
                  name:
                    type: string
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    description: Its name.
                  namespace:
                    type: string
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    description: Another namespace, if the object's annotation `helmspoke.io/share-with`
                      allows it.
                  apiVersion:
                    type: string
                    minLength: 1
                    maxLength: 2048
                    description: 'Not needed: the source is always of `sources.helmspoke.io`.'
                  kind:
                    type: string
                    maxLength: 32
                    description: Only `OCIRepository`.
                required:
                - name
                - kind
                description: A source that is a chart.
                x-kubernetes-validations:
                - rule: self.kind == 'OCIRepository'
                  message: 'chartRef must name an OCIRepository: use chart.spec for other sources'
              manifests:
                type: object
                properties:
                  sourceRef:
                    type: object
                    properties:
                      name:
                        type: string
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        description: Its name.
                      namespace:
                        type: string
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        description: Another namespace, if the object's annotation `helmspoke.io/share-with`
                          allows it.
                      apiVersion:
                        type: string
                        minLength: 1
                        maxLength: 2048
                        description: 'Not needed: the source is always of `sources.helmspoke.io`.'
                      kind:
                        enum:
                        - GitRepository
                        - OCIRepository
                        - Bucket
                        type: string
                        description: Its kind.
                    required:
                    - name
                    - kind
                    description: The source.
                  path:
                    type: string
                    maxLength: 2048
                    description: The folder, or one file, from the source's root.
                required:
                - sourceRef
                description: A folder of plain YAML, or a kustomization, in place of a chart. It takes
                  no values.
              valuesRef:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      description: Its name.
                    namespace:
                      type: string
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      description: Another namespace, if the object's annotation `helmspoke.io/share-with`
                        allows it.
                    kind:
                      enum:
                      - GitRepository
                      - OCIRepository
                      - Bucket
                      type: string
                      description: The source's kind.
                    path:
                      type: string
                      minLength: 1
                      maxLength: 2048
                      description: The file, from the source's root.
                    optional:
                      type: boolean
                      description: Skip it if the source or the file doesn't exist.
                    under:
                      type: string
                      minLength: 1
                      maxLength: 2048
                      description: A dotted path. The file's values are placed there, and can set nothing
                        outside it.
                  required:
                  - name
                  - kind
                  description: A values file in a source.
                maxItems: 64
                description: Values files in sources, merged in order over the chart's defaults.
              valuesFrom:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      description: Its name.
                    namespace:
                      type: string
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      description: Another namespace, if the object's annotation `helmspoke.io/share-with`
                        allows it.
                    kind:
                      enum:
                      - ConfigMap
                      - Secret
                      - HelmRelease
                      - HelmReleaseSet
                      type: string
                      description: What to read. A `HelmReleaseSet` gives a map from each cluster to its
                        output's keys.
                    location:
                      enum:
                      - Hub
                      - Target
                      type: string
                      description: '`Target`: in the target namespace. `Hub`: in this release''s namespace
                        on the hub.'
                    output:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      description: 'For a `HelmRelease` or `HelmReleaseSet`: the `name` of one of its
                        `produces`.'
                    valuesKey:
                      type: string
                      maxLength: 253
                      pattern: ^[-._a-zA-Z0-9]+$
                      description: The key to read.
                    targetPath:
                      type: string
                      maxLength: 250
                      pattern: ^([a-zA-Z0-9_\-.\\/]|\[[0-9]{1,5}\])+$
                      description: 'Set the content at this path, as `--set` does. Unset: it is a values
                        file.'
                    literal:
                      type: boolean
                      description: Set the content at `targetPath` as a string, unparsed. Outputs are
                        always set this way.
                    optional:
                      type: boolean
                      description: Skip it if the object or the key doesn't exist.
                  required:
                  - name
                  - kind
                  description: Values from a ConfigMap, a Secret, another release's output, or the outputs
                    of a set.
                  x-kubernetes-validations:
                  - rule: self.kind == 'HelmReleaseSet' || (self.kind == 'HelmRelease') == has(self.output)
                    message: 'output is required with kind: HelmRelease or HelmReleaseSet, and only there'
                  - rule: self.kind != 'HelmRelease' || !has(self.location) || self.location == 'Hub'
                    message: 'an output is always read on the hub: remove location'
                  - rule: self.kind != 'HelmReleaseSet' || (has(self.output) && has(self.targetPath) &&
                      !has(self.valuesKey) && (!has(self.location) || self.location == 'Hub'))
                    message: 'kind: HelmReleaseSet sets a map of all keys, from the hub: it needs output
                      and targetPath, and takes no valuesKey or location'
                maxItems: 256
                description: ConfigMaps, Secrets and outputs, merged in order over `valuesRef`.
              values:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: Inline values, merged over `valuesFrom`.
              valuesYAML:
                type: string
                description: A values file as one verbatim string, merged over `values`.
              pins:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      description: Its name.
                    namespace:
                      type: string
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      description: 'Its namespace. Unset: this release''s.'
                    kind:
                      enum:
                      - GitRepository
                      - OCIRepository
                      - HelmRepository
                      - Bucket
                      type: string
                      description: The source's kind.
                    revision:
                      type: string
                      minLength: 1
                      maxLength: 2048
                      description: The revision as `status.sources` shows it, or only a commit, digest
                        or chart version.
                  required:
                  - name
                  - kind
                  - revision
                  description: Pins a source, or the chart of a `HelmRepository`, to one revision.
                description: Sources that are pinned to one revision.
              decryption:
                type: object
                properties:
                  provider:
                    type: string
                    enum:
                    - sops
                    description: Only `sops`.
                  secretRef:
                    type: object
                    properties:
                      name:
                        type: string
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        description: The Secret's name.
                      location:
                        enum:
                        - Hub
                        - Target
                        type: string
                        description: '`Target`: in the target namespace. `Hub`: in this release''s namespace
                          on the hub.'
                    required:
                    - name
                    description: The age keys.
                required:
                - provider
                - secretRef
                description: Open the SOPS files in `manifests` and `valuesRef`.
              produces:
                type: array
                items:
                  type: object
                  properties:
                    apiVersion:
                      type: string
                      minLength: 1
                      maxLength: 317
                      description: The object's API version. It is required with `fields`.
                    kind:
                      type: string
                      maxLength: 63
                      description: 'Any kind but `Secret` with `fields`. Otherwise `ConfigMap`, or `Secret`,
                        which needs the

                        agent''s `--allow-secret-export`.'
                    name:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      description: Its name, which is also the output's.
                    namespace:
                      type: string
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      description: 'Unset: the target namespace. A cluster-scoped kind ignores it.'
                    keys:
                      type: array
                      items:
                        type: string
                        maxLength: 253
                        pattern: ^[-._a-zA-Z0-9]+$
                      maxItems: 256
                      description: 'The keys that must be filled, and the only ones copied. Unset: all,
                        and at least one.'
                    as:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      description: 'The name of the copy on the hub. Unset: `name`.'
                    fields:
                      type: object
                      additionalProperties:
                        type: string
                        maxLength: 4096
                      maxProperties: 64
                      description: 'Keys of the copy, each with CEL that gives a scalar. The object''s
                        top-level fields are the

                        variables. The copy is then a ConfigMap.'
                  required:
                  - kind
                  - name
                  description: An object in the target cluster that is copied to the hub, as an output.
                  x-kubernetes-validations:
                  - rule: has(self.fields) || (self.kind in ['ConfigMap', 'Secret'] && (!has(self.apiVersion)
                      || self.apiVersion == 'v1'))
                    message: 'only a ConfigMap or Secret is copied whole: say what to export in fields'
                  - rule: '!has(self.fields) || (size(self.fields) > 0 && has(self.apiVersion) && !has(self.keys))'
                    message: fields needs at least one entry and an apiVersion, and excludes keys
                  - rule: '!has(self.fields) || !(self.kind.lowerAscii() in [''secret'', ''secrets''])'
                    message: 'fields can''t read a Secret, as the copy is a ConfigMap: export the Secret
                      with keys'
                  - rule: '!has(self.fields) || self.fields.all(k, size(k) <= 253 && k.matches(''^[.]?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$''))'
                    message: 'each key of fields must be a ConfigMap''s key: letters, digits, ''-'', ''_''
                      and ''.'''
                maxItems: 32
                description: Outputs, for other releases to read.
              dependsOn:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      description: Its name.
                    namespace:
                      type: string
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      description: 'Its namespace. Unset: this release''s.'
                    kind:
                      enum:
                      - HelmRelease
                      - HelmReleaseSet
                      type: string
                      description: Its kind.
                    healthy:
                      type: boolean
                      description: 'It must also be `Healthy`. For a set: every one of its releases must
                        be.'
                    readyExpr:
                      type: string
                      maxLength: 4096
                      description: CEL over `dep`, the dependency, and `self`, that must be true in addition
                        to Ready.
                  required:
                  - name
                  description: A release, or a whole set, that must be Ready first.
                maxItems: 256
                description: What must be Ready before this release changes, on any cluster.
              interval:
                type: string
                maxLength: 64
                pattern: ^(([0-9]+(?:\.[0-9]+)?)(ms|s|m|h|d))+$
                description: How often the release is checked when nothing has changed. A busy agent may
                  stretch it.
              timeout:
                type: string
                maxLength: 64
                pattern: ^(([0-9]+(?:\.[0-9]+)?)(ms|s|m|h|d))+$
                description: The longest that each wait of an action may take.
              suspend:
                type: boolean
                description: Change nothing. Deleting a suspended release leaves it installed.
              adopt:
                type: boolean
                description: Take over a Helm release of this name that Helmspoke didn't install.
              deletionPolicy:
                enum:
                - Uninstall
                - Orphan
                type: string
                description: What deleting this object does to the Helm release.
              protect:
                type: array
                items:
                  type: string
                  maxLength: 63
                maxItems: 64
                description: 'The kinds whose objects are deleted only after an approval. Unset: none
                  for a chart. For

                  `manifests`: HelmRelease, HelmReleaseSet, Namespace, PersistentVolumeClaim and

                  CustomResourceDefinition. An upgrade, a rollback or an uninstall that would delete one
                  waits for

                  `helmspoke approve`. `[]`: none.'
              maxHistory:
                type: integer
                minimum: 0
                description: 'The Helm revisions to keep. 0: all.'
              serviceAccountName:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                description: A target cluster's account to act as, in the namespace that is named like
                  this release's.
              install:
                type: object
                properties:
                  timeout:
                    type: string
                    maxLength: 64
                    pattern: ^(([0-9]+(?:\.[0-9]+)?)(ms|s|m|h|d))+$
                    description: 'The longest that each wait may take. Unset: the release''s `timeout`.'
                  disableWait:
                    type: boolean
                    description: Don't wait for the objects.
                  disableHooks:
                    type: boolean
                    description: Don't run the chart's hooks.
                  disableWaitForJobs:
                    type: boolean
                    description: Don't wait for Jobs to complete.
                  disableOpenAPIValidation:
                    type: boolean
                    description: 'Skip Helm''s client-side check of the manifest. Unset: skip it under
                      server-side apply.'
                  disableSchemaValidation:
                    type: boolean
                    description: Don't check values against the chart's `values.schema.json`.
                  takeOwnership:
                    type: boolean
                    description: Take over existing objects that Helm doesn't manage for this release.
                  crds:
                    enum:
                    - Skip
                    - Create
                    - CreateReplace
                    type: string
                    description: 'For the chart''s `crds/`: leave them, add the missing ones, or also
                      update the others.'
                  strategy:
                    type: object
                    properties:
                      name:
                        enum:
                        - RemediateOnFailure
                        - RetryOnFailure
                        type: string
                        description: '`RemediateOnFailure` follows `remediation`. `RetryOnFailure` retries
                          without end.'
                      retryInterval:
                        type: string
                        maxLength: 64
                        pattern: ^(([0-9]+(?:\.[0-9]+)?)(ms|s|m|h|d))+$
                        description: 'The time between retries under `RetryOnFailure`. Unset: 5m.'
                    required:
                    - name
                    description: What happens after a failure.
                    x-kubernetes-validations:
                    - rule: '!has(self.retryInterval) || self.name == ''RetryOnFailure'''
                      message: 'retryInterval needs name: RetryOnFailure'
                  createNamespace:
                    type: boolean
                    description: Create the target namespace if it is missing. It is deleted only if the
                      chart has it too.
                  replace:
                    type: boolean
                    description: Reuse the name of an uninstalled release whose history was kept. This
                      is always done.
                  serverSideApply:
                    type: boolean
                    description: Use server-side apply.
                  remediation:
                    type: object
                    properties:
                      retries:
                        type: integer
                        description: 'Attempts after the first. Negative: no limit.'
                      remediateLastFailure:
                        type: boolean
                        description: 'Remediate the last failure too. Unset: on upgrade, true if `retries`
                          is above 0.'
                      ignoreTestFailures:
                        type: boolean
                        description: 'Don''t count a failed test as a failure. Unset: `test.ignoreFailures`.'
                    description: 'Unset: retry without end, and never uninstall.'
                  disableTakeOwnership:
                    type: boolean
                    description: 'disableTakeOwnership is not supported: objects are not taken over unless
                      you set takeOwnership: true.'
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: 'disableTakeOwnership is not supported: objects are not taken over unless
                        you set takeOwnership: true'
                  skipCRDs:
                    type: boolean
                    description: 'skipCRDs is not supported: use crds: Skip.'
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: 'skipCRDs is not supported: use crds: Skip'
                description: Options of `helm install`.
              upgrade:
                type: object
                properties:
                  serverSideApply:
                    enum:
                    - enabled
                    - disabled
                    - auto
                    type: string
                    description: 'Whether to use server-side apply. `auto`: as the previous Helm revision
                      did.'
                  force:
                    type: boolean
                    description: Replace objects instead of patching them. No effect under server-side
                      apply.
                  cleanupOnFail:
                    type: boolean
                    description: On failure, delete the objects that this action created.
                  timeout:
                    type: string
                    maxLength: 64
                    pattern: ^(([0-9]+(?:\.[0-9]+)?)(ms|s|m|h|d))+$
                    description: 'The longest that each wait may take. Unset: the release''s `timeout`.'
                  disableWait:
                    type: boolean
                    description: Don't wait for the objects.
                  disableHooks:
                    type: boolean
                    description: Don't run the chart's hooks.
                  disableWaitForJobs:
                    type: boolean
                    description: Don't wait for Jobs to complete.
                  disableOpenAPIValidation:
                    type: boolean
                    description: 'Skip Helm''s client-side check of the manifest. Unset: skip it under
                      server-side apply.'
                  disableSchemaValidation:
                    type: boolean
                    description: Don't check values against the chart's `values.schema.json`.
                  takeOwnership:
                    type: boolean
                    description: Take over existing objects that Helm doesn't manage for this release.
                  crds:
                    enum:
                    - Skip
                    - Create
                    - CreateReplace
                    type: string
                    description: 'For the chart''s `crds/`: leave them, add the missing ones, or also
                      update the others.'
                  strategy:
                    type: object
                    properties:
                      name:
                        enum:
                        - RemediateOnFailure
                        - RetryOnFailure
                        type: string
                        description: '`RemediateOnFailure` follows `remediation`. `RetryOnFailure` retries
                          without end.'
                      retryInterval:
                        type: string
                        maxLength: 64
                        pattern: ^(([0-9]+(?:\.[0-9]+)?)(ms|s|m|h|d))+$
                        description: 'The time between retries under `RetryOnFailure`. Unset: 5m.'
                    required:
                    - name
                    description: What happens after a failure.
                    x-kubernetes-validations:
                    - rule: '!has(self.retryInterval) || self.name == ''RetryOnFailure'''
                      message: 'retryInterval needs name: RetryOnFailure'
                  remediation:
                    type: object
                    properties:
                      retries:
                        type: integer
                        description: 'Attempts after the first. Negative: no limit.'
                      remediateLastFailure:
                        type: boolean
                        description: 'Remediate the last failure too. Unset: on upgrade, true if `retries`
                          is above 0.'
                      ignoreTestFailures:
                        type: boolean
                        description: 'Don''t count a failed test as a failure. Unset: `test.ignoreFailures`.'
                      strategy:
                        enum:
                        - rollback
                        - uninstall
                        type: string
                        description: How to remediate.
                    description: 'Unset: retry without end, and never roll back.'
                  disableTakeOwnership:
                    type: boolean
                    description: 'disableTakeOwnership is not supported: objects are not taken over unless
                      you set takeOwnership: true.'
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: 'disableTakeOwnership is not supported: objects are not taken over unless
                        you set takeOwnership: true'
                  preserveValues:
                    type: boolean
                    description: 'preserveValues is not supported: put the values to keep in values, valuesFrom
                      or valuesRef.'
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: 'preserveValues is not supported: put the values to keep in values, valuesFrom
                        or valuesRef'
                  chartNameChangeStrategy:
                    type: string
                    description: 'chartNameChangeStrategy is not supported: a renamed chart upgrades in
                      place; to reinstall, delete and recreate the release.'
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: 'chartNameChangeStrategy is not supported: a renamed chart upgrades in
                        place; to reinstall, delete and recreate the release'
                description: Options of `helm upgrade`.
              rollback:
                type: object
                properties:
                  serverSideApply:
                    enum:
                    - enabled
                    - disabled
                    - auto
                    type: string
                    description: 'Whether to use server-side apply. `auto`: as the previous Helm revision
                      did.'
                  force:
                    type: boolean
                    description: Replace objects instead of patching them. No effect under server-side
                      apply.
                  cleanupOnFail:
                    type: boolean
                    description: On failure, delete the objects that this action created.
                  timeout:
                    type: string
                    maxLength: 64
                    pattern: ^(([0-9]+(?:\.[0-9]+)?)(ms|s|m|h|d))+$
                    description: 'The longest that each wait may take. Unset: the release''s `timeout`.'
                  disableWait:
                    type: boolean
                    description: Don't wait for the objects.
                  disableHooks:
                    type: boolean
                    description: Don't run the chart's hooks.
                  disableWaitForJobs:
                    type: boolean
                    description: Don't wait for Jobs to complete.
                  recreate:
                    type: boolean
                    description: 'recreate is not supported: put a checksum annotation on the chart''s
                      pod template.'
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: 'recreate is not supported: put a checksum annotation on the chart''s pod
                        template'
                description: Options of `helm rollback`.
              uninstall:
                type: object
                properties:
                  timeout:
                    type: string
                    maxLength: 64
                    pattern: ^(([0-9]+(?:\.[0-9]+)?)(ms|s|m|h|d))+$
                    description: 'The longest that each wait may take. Unset: the release''s `timeout`.'
                  disableWait:
                    type: boolean
                    description: Don't wait for the objects.
                  disableHooks:
                    type: boolean
                    description: Don't run the chart's hooks.
                  keepHistory:
                    type: boolean
                    description: Keep Helm's records of the release.
                  deletionPropagation:
                    enum:
                    - background
                    - foreground
                    - orphan
                    type: string
                    description: How the deletion reaches the objects' dependents.
                description: Options of `helm uninstall`.
              test:
                type: object
                properties:
                  enable:
                    type: boolean
                    description: Run the chart's tests once for each Helm revision.
                  timeout:
                    type: string
                    maxLength: 64
                    pattern: ^(([0-9]+(?:\.[0-9]+)?)(ms|s|m|h|d))+$
                    description: 'The longest that each test may take. Unset: the release''s `timeout`.'
                  ignoreFailures:
                    type: boolean
                    description: A failed test leaves the release Ready.
                  filters:
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: The hook's name.
                        exclude:
                          type: boolean
                          description: Leave it out. Exclusion wins.
                      required:
                      - name
                      description: A test hook to run, or to leave out.
                    description: 'Which tests to run. Unset: all.'
                description: Options of `helm test`.
              waitStrategy:
                type: object
                properties:
                  name:
                    enum:
                    - poller
                    - legacy
                    type: string
                    description: '`poller`: by kstatus, for any kind. `legacy`: Helm 3''s checks.'
                description: How an action judges that objects are ready.
              health:
                type: object
                properties:
                  grace:
                    type: string
                    maxLength: 64
                    pattern: ^(([0-9]+(?:\.[0-9]+)?)(ms|s|m|h|d))+$
                    description: How long an object may be in progress, as in a scale-up, before the release
                      is degraded.
                  disabled:
                    type: boolean
                    description: Report no `Healthy` condition. Actions still wait for the objects.
                description: How the objects are watched between actions.
              healthCheckExprs:
                type: array
                items:
                  type: object
                  properties:
                    apiVersion:
                      type: string
                      minLength: 1
                      maxLength: 317
                      description: The objects' API version. Only its group is compared.
                    kind:
                      type: string
                      maxLength: 63
                      description: 'Their kind. Unset: every kind of the group that has no entry of its
                        own.'
                    current:
                      type: string
                      maxLength: 4096
                      description: True if the object is healthy. It is evaluated last.
                    inProgress:
                      type: string
                      maxLength: 4096
                      description: True if the object is still changing. It is evaluated first.
                    failed:
                      type: string
                      maxLength: 4096
                      description: True if the object has failed.
                  required:
                  - apiVersion
                  - current
                  description: CEL expressions that judge one kind of object. Its top-level fields are
                    the variables.
                maxItems: 64
                description: Rules for kinds that kstatus misjudges. They apply to waits and to `Healthy`.
              driftDetection:
                type: object
                properties:
                  mode:
                    enum:
                    - disabled
                    - warn
                    - enabled
                    type: string
                    description: '`warn` reports drift; `enabled` also repairs it.'
                  ignore:
                    type: array
                    items:
                      type: object
                      properties:
                        paths:
                          type: array
                          items:
                            type: string
                            pattern: ^(/.*)?$
                          description: JSON pointers, such as `/spec/replicas`. An empty one is the whole
                            object.
                        target:
                          type: object
                          properties:
                            group:
                              type: string
                              description: The API group.
                            version:
                              type: string
                              description: The API version.
                            kind:
                              type: string
                              description: The kind.
                            name:
                              type: string
                              description: The name.
                            namespace:
                              type: string
                              description: The namespace.
                            labelSelector:
                              type: string
                              description: A label selector, as kubectl takes it.
                            annotationSelector:
                              type: string
                              description: A selector of the same syntax, applied to annotations.
                          description: 'Unset: every object.'
                      required:
                      - paths
                      description: Fields that may differ from the manifest.
                    description: Differences that don't count as drift.
                description: Report or repair changes to the deployed objects.
              postRenderers:
                type: array
                items:
                  type: object
                  properties:
                    kustomize:
                      type: object
                      properties:
                        patches:
                          type: array
                          items:
                            type: object
                            properties:
                              patch:
                                type: string
                                description: A strategic-merge or JSON 6902 patch, as YAML text.
                              target:
                                type: object
                                properties:
                                  group:
                                    type: string
                                    description: The API group.
                                  version:
                                    type: string
                                    description: The API version.
                                  kind:
                                    type: string
                                    description: The kind.
                                  name:
                                    type: string
                                    description: The name.
                                  namespace:
                                    type: string
                                    description: The namespace.
                                  labelSelector:
                                    type: string
                                    description: A label selector, as kubectl takes it.
                                  annotationSelector:
                                    type: string
                                    description: A selector of the same syntax, applied to annotations.
                                description: The objects to patch.
                            required:
                            - patch
                            description: A kustomize patch.
                          description: Patches, in order.
                        images:
                          type: array
                          items:
                            type: object
                            properties:
                              name:
                                type: string
                                description: The image to replace, without a tag.
                              newName:
                                type: string
                                description: Its new name.
                              newTag:
                                type: string
                                description: Its new tag.
                              digest:
                                type: string
                                description: Its digest, which wins over the tag.
                            required:
                            - name
                            description: A kustomize image replacement.
                          description: Image replacements.
                      description: Patches and images.
                  description: A change to the rendered manifest, hooks included.
                description: Changes to the rendered manifest, in order.
              commonMetadata:
                type: object
                properties:
                  labels:
                    type: object
                    additionalProperties:
                      type: string
                    description: Labels.
                  annotations:
                    type: object
                    additionalProperties:
                      type: string
                    description: Annotations.
                description: Labels and annotations for every object.
              cluster:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                description: The `TargetCluster` to install on.
              setRevision:
                type: string
                pattern: ^[0-9a-f]{20}$
                description: 'Written by a set: the set revision, which has the sources and inputs that
                  clusters share.'
              dependencyPins:
                type: object
                additionalProperties:
                  type: string
                description: 'Written by a set: versions for the chart''s dependencies, as `status.sources`
                  shows them.'
              kubeConfig:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: 'kubeConfig is not supported: enrol the cluster with `helmspoke cluster add`,
                  and name it in cluster.'
                x-kubernetes-validations:
                - rule: 'false'
                  message: 'kubeConfig is not supported: enrol the cluster with `helmspoke cluster add`,
                    and name it in cluster'
              storageNamespace:
                type: string
                description: 'storageNamespace is not supported: history lives in targetNamespace; adopt:
                  true carries it over from another namespace.'
                x-kubernetes-validations:
                - rule: 'false'
                  message: 'storageNamespace is not supported: history lives in targetNamespace; adopt:
                    true carries it over from another namespace'
              postRenderStrategy:
                type: string
                description: 'postRenderStrategy is not supported: hooks are always post-rendered; narrow
                  a patch with its target.'
                x-kubernetes-validations:
                - rule: 'false'
                  message: 'postRenderStrategy is not supported: hooks are always post-rendered; narrow
                    a patch with its target'
              persistentClient:
                type: boolean
                description: 'persistentClient is not supported: remove it: every action has its own client.'
                x-kubernetes-validations:
                - rule: 'false'
                  message: 'persistentClient is not supported: remove it: every action has its own client'
            required:
            - cluster
            description: One Helm release on one cluster.
            x-kubernetes-validations:
            - rule: 'has(self.manifests) ? !has(self.chart) && !has(self.chartRef) : has(self.chart) !=
                has(self.chartRef)'
              message: set exactly one of chart and chartRef, or manifests alone
            - rule: '!has(self.manifests) || !(has(self.values) || has(self.valuesYAML) || has(self.valuesRef)
                || has(self.valuesFrom))'
              message: 'manifests are not templated, so they take no values, valuesYAML, valuesRef or
                valuesFrom: change objects with postRenderers, and wait for a release with dependsOn'
            - rule: '!has(self.produces) || self.produces.all(a, self.produces.exists_one(b, a.name ==
                b.name))'
              message: each entry of produces needs its own name
            - rule: has(self.releaseName) == has(oldSelf.releaseName) && (!has(self.releaseName) || self.releaseName
                == oldSelf.releaseName)
              message: 'releaseName is immutable: create another release, then delete this one'
            - rule: has(self.targetNamespace) == has(oldSelf.targetNamespace) && (!has(self.targetNamespace)
                || self.targetNamespace == oldSelf.targetNamespace)
              message: 'targetNamespace is immutable: create another release, then delete this one'
            - rule: has(self.cluster) == has(oldSelf.cluster) && (!has(self.cluster) || self.cluster ==
                oldSelf.cluster)
              message: 'cluster is immutable: create another release, then delete this one'
          status:
            type: object
            properties:
              history:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                      description: Helm's name for the release.
                    namespace:
                      type: string
                      description: Its namespace.
                    version:
                      type: integer
                      description: The revision number.
                    status:
                      type: string
                      description: Helm's status, such as `deployed`, `superseded` or `failed`.
                    action:
                      type: string
                      description: 'What made it: `install`, `upgrade` or `rollback`.'
                    chartName:
                      type: string
                      description: The chart.
                    chartVersion:
                      type: string
                      description: The chart's version.
                    appVersion:
                      type: string
                      description: The chart's `appVersion`.
                    digest:
                      type: string
                      description: A keyed digest of the revision's manifest.
                    configDigest:
                      type: string
                      description: A keyed digest of the values.
                    firstDeployed:
                      type: string
                      format: date-time
                      description: When the release was installed.
                    lastDeployed:
                      type: string
                      format: date-time
                      description: When this revision was made.
                    deleted:
                      type: string
                      format: date-time
                      description: When it was uninstalled, if its history was kept.
                    testHooks:
                      type: object
                      additionalProperties:
                        type: object
                        properties:
                          lastStarted:
                            type: string
                            format: date-time
                            description: When it started.
                          lastCompleted:
                            type: string
                            format: date-time
                            description: When it ended.
                          phase:
                            type: string
                            description: '`Running`, `Succeeded` or `Failed`.'
                        description: The last run of one test hook.
                      description: Test results, by hook.
                    changes:
                      type: array
                      items:
                        type: string
                      description: 'How it differs from the revision before it, if Helm still has that.
                        It quotes no value, and

                        names none if an input may have been a Secret.'
                    rolledBackTo:
                      type: integer
                      description: 'For a rollback: the revision that it returned to.'
                    by:
                      type: string
                      description: 'For a rollback: who asked for it. Unset: a remediation, Helm itself,
                        or nobody was named.'
                    approvedBy:
                      type: array
                      items:
                        type: string
                      description: Who approved the deletion of protected objects.
                    approvedDeletion:
                      type: string
                      description: Those objects, or the first of them and how many more.
                  required:
                  - name
                  - namespace
                  - version
                  - status
                  - chartName
                  - chartVersion
                  - configDigest
                  description: One revision in Helm's history.
                description: 'Helm''s revisions, newest first: all that `maxHistory` keeps, up to 10.'
              rollback:
                type: object
                properties:
                  to:
                    type: integer
                    description: 'The Helm revision to return to. Unset: the request named no number.'
                  revision:
                    type: integer
                    description: 'The Helm revision that the rollback made. Unset: it has made none.'
                  by:
                    type: string
                    description: Who asked for it.
                  at:
                    type: string
                    format: date-time
                    description: When the agent took the request.
                required:
                - at
                description: The rollback that holds the release.
              sources:
                type: array
                items:
                  type: object
                  properties:
                    kind:
                      type: string
                      description: The source's kind.
                    name:
                      type: string
                      description: Its name.
                    namespace:
                      type: string
                      description: Its namespace.
                    revision:
                      type: string
                      description: The revision in use.
                    newest:
                      type: string
                      description: A newer revision that the agent has seen, but that is not admitted
                        yet or a pin excludes.
                    selector:
                      type: string
                      description: A digest of the address, ref and range that the revision was resolved
                        from.
                    pinned:
                      type: boolean
                      description: Whether `pins` fixes the revision.
                    error:
                      type: string
                      description: Why the last poll for a newer revision of a pinned source failed.
                    dependencies:
                      type: object
                      additionalProperties:
                        type: string
                      description: The version in use of each dependency for which the chart gives only
                        a range.
                  required:
                  - kind
                  - name
                  - namespace
                  - revision
                  - selector
                  description: The revision of one source that a release uses.
                description: The revision of each source.
              skipped:
                type: array
                items:
                  type: string
                description: Optional inputs that were not found, and where each was looked for.
              valuesOrigins:
                type: array
                items:
                  type: object
                  properties:
                    input:
                      type: string
                      description: The input.
                    keys:
                      type: array
                      items:
                        type: string
                      description: Dotted paths, shortened to their parents where there are many.
                  required:
                  - input
                  - keys
                  description: The keys that one input set.
                description: Which input set each key.
              storageDriver:
                type: string
                description: Where Helm's history is kept.
              lastAttemptedGeneration:
                type: integer
                description: The generation of the spec that the agent works from.
              lastAttemptedRevisionDigest:
                type: string
                description: A digest of the content of the chart that is wanted.
              lastAttemptedRevision:
                type: string
                description: The chart version that is wanted.
              lastAttemptedConfigDigest:
                type: string
                description: A keyed digest of the values that are wanted.
              lastAttemptedReleaseAction:
                type: string
                description: '`install` or `upgrade`.'
              failures:
                type: integer
                description: Failed actions since the inputs last changed.
              installFailures:
                type: integer
                description: How many of those failures were installs that made a Helm revision.
              upgradeFailures:
                type: integer
                description: How many of those failures were upgrades that made a Helm revision.
              failing:
                type: object
                properties:
                  since:
                    type: string
                    format: date-time
                    description: When the first attempt failed.
                  attempt:
                    type: integer
                    description: The number of the attempt that is running, or else of the last one.
                  reason:
                    type: string
                    description: The cause of the last failure, for programs.
                  message:
                    type: string
                    description: The cause of the last failure, for people.
                required:
                - since
                - attempt
                - reason
                description: The failed attempts. It stays during a retry, until one succeeds or the inputs
                  change.
              nextRetry:
                type: string
                format: date-time
                description: When a failed action is tried again.
              lastHandledReconcileAt:
                type: string
                description: The last `helmspoke.io/requestedAt` that was handled.
              lastHandledForceAt:
                type: string
                description: The last `helmspoke.io/forceAt` that was handled.
              lastHandledResetAt:
                type: string
                description: The last `helmspoke.io/resetAt` that was handled.
              lastHandledRollbackAt:
                type: string
                description: The last `helmspoke.io/rollbackAt` that was handled. `Ready` says what has
                  come of it.
              observedGeneration:
                type: integer
                description: The generation that the conditions describe.
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    type:
                      type: string
                      description: Which fact.
                    status:
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                      description: Whether it is true.
                    reason:
                      type: string
                      description: The cause, for programs.
                    message:
                      type: string
                      description: The cause and the remedy, for people.
                    observedGeneration:
                      type: integer
                      description: The generation that it describes.
                    lastTransitionTime:
                      type: string
                      format: date-time
                      description: When `status` or `reason` last changed.
                  required:
                  - type
                  - status
                  - reason
                  description: One fact about an object, with its cause.
                description: The release's conditions. `Ready` summarises the others.
              outputs:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                      description: The output.
                    kind:
                      type: string
                      description: '`ConfigMap` or `Secret`.'
                    copyName:
                      type: string
                      description: The copy on the hub.
                    state:
                      enum:
                      - Pending
                      - Synced
                      - Conflict
                      type: string
                      description: '`Synced`: the copy has the data that the agent last reported.'
                  required:
                  - name
                  - kind
                  - copyName
                  - state
                  description: The state of one of `produces`.
                description: The state of each of `produces`.
              waitingFor:
                type: string
                description: The dependency or dependent that blocks this release, as `Kind namespace/name`.
              pendingDeletion:
                type: object
                properties:
                  request:
                    type: string
                    pattern: ^[0-9a-f]{16}$
                    description: Identifies this list of objects. If the list changes, or is withdrawn,
                      it never returns.
                  action:
                    enum:
                    - install
                    - upgrade
                    - rollback
                    - uninstall
                    type: string
                    description: What waits.
                  objects:
                    type: array
                    items:
                      type: object
                      properties:
                        kind:
                          type: string
                          maxLength: 4096
                          description: Its kind.
                        namespace:
                          type: string
                          description: Its namespace, if its kind has one.
                        name:
                          type: string
                          description: Its name.
                        uid:
                          type: string
                          maxLength: 4096
                          description: 'Its UID. Unset: the release''s account could not read it.'
                      required:
                      - kind
                      - name
                      description: An object of a protected kind, in the target cluster.
                    maxItems: 100
                    description: 'The objects to approve next: at most 100.'
                  approved:
                    type: integer
                    maximum: 2147483647
                    minimum: 0
                    description: How many others were listed and approved before these.
                  total:
                    type: integer
                    maximum: 2147483647
                    minimum: 1
                    description: How many there are in all. Nothing is deleted until all are approved.
                required:
                - request
                - action
                - objects
                - total
                description: The protected objects whose deletion waits for an approval.
              readyDigest:
                type: string
                description: A keyed digest of the spec and inputs for which the release was last seen
                  Ready.
            description: The observed state of a release.
            default:
              observedGeneration: -1
            x-kubernetes-map-type: atomic
