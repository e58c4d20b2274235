# Generated from the API models by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: helmreleasesets.helmspoke.io
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: helmspoke.io
  scope: Namespaced
  names:
    kind: HelmReleaseSet
    plural: helmreleasesets
    singular: helmreleaseset
    shortNames:
    - hsset
    categories:
    - helmspoke
  versions:
  - name: v1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Clusters
      type: integer
      jsonPath: .status.clusters
    - name: Updated
      type: integer
      jsonPath: .status.updated
    - name: Failed
      type: integer
      jsonPath: .status.failed
    - name: Degraded
      type: integer
      jsonPath: .status.degraded
    - name: Offline
      type: integer
      jsonPath: .status.offline
    - name: Orphaned
      type: integer
      jsonPath: .status.orphaned
      priority: 1
    - name: Revision
      type: string
      jsonPath: .status.revision
      priority: 1
    - name: Wave
      type: string
      jsonPath: .status.wave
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
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        type: object
        description: One HelmRelease for each cluster that a selector picks, changed in waves.
        required:
        - spec
        x-kubernetes-validations:
        - rule: size(self.metadata.name) <= 63
          message: 'a set''s name labels its children: keep it to 63 characters'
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
              clusterSelector:
                type: object
                properties:
                  matchLabels:
                    type: object
                    additionalProperties:
                      type: string
                    description: Labels that must all be there.
                  matchExpressions:
                    type: array
                    items:
                      type: object
                      properties:
                        key:
                          type: string
                          maxLength: 317
                          description: The label.
                        operator:
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                          description: How it is compared.
                        values:
                          type: array
                          items:
                            type: string
                            maxLength: 63
                          description: For `In` and `NotIn`.
                      required:
                      - key
                      - operator
                      description: A condition on one label.
                      x-kubernetes-validations:
                      - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values)
                          > 0)
                        message: values is required with In and NotIn, and only there
                    maxItems: 64
                    description: Conditions that must all hold.
                description: The clusters. One that stops matching keeps its release.
              template:
                type: object
                properties:
                  metadata:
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
                    description: Its labels and annotations.
                  spec:
                    type: object
                    properties:
                      releaseName:
                        type: string
                        maxLength: 453
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$|\$\{cluster\.
                        description: 'Helm''s name for it. Unset: `<targetNamespace>-<name>` if that is
                          set, else the name.'
                      targetNamespace:
                        type: string
                        maxLength: 463
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$|\$\{cluster\.
                        description: 'Where the objects and Helm''s history go. Unset: this release''s
                          namespace.'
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
                                description: The chart's name in a `HelmRepository`, or its path in a
                                  `GitRepository` or `Bucket`.
                              version:
                                type: string
                                maxLength: 2048
                                description: A version or a range, for a `HelmRepository`.
                              sourceRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                    maxLength: 653
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$|\$\{cluster\.
                                    description: Its name.
                                  namespace:
                                    type: string
                                    maxLength: 463
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$|\$\{cluster\.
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
                                maxLength: 464
                                pattern: ^(([0-9]+(?:\.[0-9]+)?)(ms|s|m|h|d))+$|\$\{cluster\.
                                description: 'How often to poll for a newer chart. Unset: the source''s
                                  `interval`.'
                              valuesFiles:
                                type: array
                                items:
                                  type: string
                                  minLength: 1
                                  maxLength: 2048
                                description: Files in the source that, merged in order, replace the chart's
                                  `values.yaml`.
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
                                        maxLength: 653
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$|\$\{cluster\.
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
                                    description: 'matchOIDCIdentity is not supported: name a cosign public
                                      key in secretRef.'
                                    x-kubernetes-validations:
                                    - rule: 'false'
                                      message: 'matchOIDCIdentity is not supported: name a cosign public
                                        key in secretRef'
                                  trustedRootSecretRef:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                    description: 'trustedRootSecretRef is not supported: name a cosign
                                      public key in secretRef.'
                                    x-kubernetes-validations:
                                    - rule: 'false'
                                      message: 'trustedRootSecretRef is not supported: name a cosign public
                                        key in secretRef'
                                description: Require a signature on a chart from an OCI `HelmRepository`.
                                x-kubernetes-validations:
                                - rule: '!has(self.provider) || self.provider == ''cosign'''
                                  message: 'provider must be cosign: sign with a cosign key and name it
                                    in secretRef'
                                - rule: has(self.secretRef)
                                  message: 'keyless verification is not supported: name a cosign public
                                    key in secretRef'
                              reconcileStrategy:
                                type: string
                                description: 'reconcileStrategy is not supported: remove it: a chart whose
                                  content changed always upgrades.'
                                x-kubernetes-validations:
                                - rule: 'false'
                                  message: 'reconcileStrategy is not supported: remove it: a chart whose
                                    content changed always upgrades'
                            required:
                            - chart
                            - sourceRef
                            description: Which chart, and where.
                            x-kubernetes-validations:
                            - rule: '!has(self.verify) || self.sourceRef.kind == ''HelmRepository'''
                              message: 'verify is for an OCI HelmRepository: for Git, set verify on the
                                GitRepository'
                          metadata:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            description: 'metadata is not supported: there is no HelmChart object to put
                              it on; use commonMetadata.'
                            x-kubernetes-validations:
                            - rule: 'false'
                              message: 'metadata is not supported: there is no HelmChart object to put
                                it on; use commonMetadata'
                        required:
                        - spec
                        description: A chart within a source.
                      chartRef:
                        type: object
                        properties:
                          name:
                            type: string
                            maxLength: 653
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$|\$\{cluster\.
                            description: Its name.
                          namespace:
                            type: string
                            maxLength: 463
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$|\$\{cluster\.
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
                                maxLength: 653
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$|\$\{cluster\.
                                description: Its name.
                              namespace:
                                type: string
                                maxLength: 463
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$|\$\{cluster\.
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
                        description: A folder of plain YAML, or a kustomization, in place of a chart.
                          It takes no values.
                      valuesRef:
                        type: array
                        items:
                          type: object
                          properties:
                            name:
                              type: string
                              maxLength: 653
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$|\$\{cluster\.
                              description: Its name.
                            namespace:
                              type: string
                              maxLength: 463
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$|\$\{cluster\.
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
                              description: A dotted path. The file's values are placed there, and can
                                set nothing outside it.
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
                              maxLength: 653
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$|\$\{cluster\.
                              description: Its name.
                            namespace:
                              type: string
                              maxLength: 463
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$|\$\{cluster\.
                              description: Another namespace, if the object's annotation `helmspoke.io/share-with`
                                allows it.
                            kind:
                              enum:
                              - ConfigMap
                              - Secret
                              - HelmRelease
                              - HelmReleaseSet
                              type: string
                              description: What to read. A `HelmReleaseSet` gives a map from each cluster
                                to its output's keys.
                            location:
                              enum:
                              - Hub
                              - Target
                              type: string
                              description: '`Target`: in the target namespace. `Hub`: in this release''s
                                namespace on the hub.'
                            output:
                              type: string
                              maxLength: 653
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$|\$\{cluster\.
                              description: 'For a `HelmRelease` or `HelmReleaseSet`: the `name` of one
                                of its `produces`.'
                            valuesKey:
                              type: string
                              maxLength: 653
                              pattern: ^[-._a-zA-Z0-9]+$|\$\{cluster\.
                              description: The key to read.
                            targetPath:
                              type: string
                              maxLength: 650
                              pattern: ^([a-zA-Z0-9_\-.\\/]|\[[0-9]{1,5}\])+$|\$\{cluster\.
                              description: 'Set the content at this path, as `--set` does. Unset: it is
                                a values file.'
                            literal:
                              type: boolean
                              description: Set the content at `targetPath` as a string, unparsed. Outputs
                                are always set this way.
                            optional:
                              type: boolean
                              description: Skip it if the object or the key doesn't exist.
                          required:
                          - name
                          - kind
                          description: Values from a ConfigMap, a Secret, another release's output, or
                            the outputs of a set.
                          x-kubernetes-validations:
                          - rule: self.kind == 'HelmReleaseSet' || (self.kind == 'HelmRelease') == has(self.output)
                            message: 'output is required with kind: HelmRelease or HelmReleaseSet, and
                              only there'
                          - rule: self.kind != 'HelmRelease' || !has(self.location) || self.location ==
                              'Hub'
                            message: 'an output is always read on the hub: remove location'
                          - rule: self.kind != 'HelmReleaseSet' || (has(self.output) && has(self.targetPath)
                              && !has(self.valuesKey) && (!has(self.location) || self.location == 'Hub'))
                            message: 'kind: HelmReleaseSet sets a map of all keys, from the hub: it needs
                              output and targetPath, and takes no valuesKey or location'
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
                              maxLength: 653
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$|\$\{cluster\.
                              description: Its name.
                            namespace:
                              type: string
                              maxLength: 463
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$|\$\{cluster\.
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
                              description: The revision as `status.sources` shows it, or only a commit,
                                digest or chart version.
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
                                maxLength: 653
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$|\$\{cluster\.
                                description: The Secret's name.
                              location:
                                enum:
                                - Hub
                                - Target
                                type: string
                                description: '`Target`: in the target namespace. `Hub`: in this release''s
                                  namespace on the hub.'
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
                              description: 'Any kind but `Secret` with `fields`. Otherwise `ConfigMap`,
                                or `Secret`, which needs the

                                agent''s `--allow-secret-export`.'
                            name:
                              type: string
                              maxLength: 653
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$|\$\{cluster\.
                              description: Its name, which is also the output's.
                            namespace:
                              type: string
                              maxLength: 463
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$|\$\{cluster\.
                              description: 'Unset: the target namespace. A cluster-scoped kind ignores
                                it.'
                            keys:
                              type: array
                              items:
                                type: string
                                maxLength: 653
                                pattern: ^[-._a-zA-Z0-9]+$|\$\{cluster\.
                              maxItems: 256
                              description: 'The keys that must be filled, and the only ones copied. Unset:
                                all, and at least one.'
                            as:
                              type: string
                              maxLength: 653
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$|\$\{cluster\.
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
                          description: An object in the target cluster that is copied to the hub, as an
                            output.
                          x-kubernetes-validations:
                          - rule: has(self.fields) || (self.kind in ['ConfigMap', 'Secret'] && (!has(self.apiVersion)
                              || self.apiVersion == 'v1'))
                            message: 'only a ConfigMap or Secret is copied whole: say what to export in
                              fields'
                          - rule: '!has(self.fields) || (size(self.fields) > 0 && has(self.apiVersion)
                              && !has(self.keys))'
                            message: fields needs at least one entry and an apiVersion, and excludes keys
                          - rule: '!has(self.fields) || !(self.kind.lowerAscii() in [''secret'', ''secrets''])'
                            message: 'fields can''t read a Secret, as the copy is a ConfigMap: export
                              the Secret with keys'
                          - rule: '!has(self.fields) || self.fields.all(k, size(k) <= 253 && k.matches(''^[.]?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$''))'
                            message: 'each key of fields must be a ConfigMap''s key: letters, digits,
                              ''-'', ''_'' and ''.'''
                        maxItems: 32
                        description: Outputs, for other releases to read.
                      dependsOn:
                        type: array
                        items:
                          type: object
                          properties:
                            name:
                              type: string
                              maxLength: 653
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$|\$\{cluster\.
                              description: Its name.
                            namespace:
                              type: string
                              maxLength: 463
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$|\$\{cluster\.
                              description: 'Its namespace. Unset: this release''s.'
                            kind:
                              enum:
                              - HelmRelease
                              - HelmReleaseSet
                              type: string
                              description: Its kind.
                            healthy:
                              type: boolean
                              description: 'It must also be `Healthy`. For a set: every one of its releases
                                must be.'
                            readyExpr:
                              type: string
                              maxLength: 4096
                              description: CEL over `dep`, the dependency, and `self`, that must be true
                                in addition to Ready.
                          required:
                          - name
                          description: A release, or a whole set, that must be Ready first.
                        maxItems: 256
                        description: What must be Ready before this release changes, on any cluster.
                      interval:
                        type: string
                        maxLength: 464
                        pattern: ^(([0-9]+(?:\.[0-9]+)?)(ms|s|m|h|d))+$|\$\{cluster\.
                        description: How often the release is checked when nothing has changed. A busy
                          agent may stretch it.
                      timeout:
                        type: string
                        maxLength: 464
                        pattern: ^(([0-9]+(?:\.[0-9]+)?)(ms|s|m|h|d))+$|\$\{cluster\.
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
                        description: 'The kinds whose objects are deleted only after an approval. Unset:
                          none for a chart. For

                          `manifests`: HelmRelease, HelmReleaseSet, Namespace, PersistentVolumeClaim and

                          CustomResourceDefinition. An upgrade, a rollback or an uninstall that would
                          delete one waits for

                          `helmspoke approve`. `[]`: none.'
                      maxHistory:
                        type: integer
                        minimum: 0
                        description: 'The Helm revisions to keep. 0: all.'
                      serviceAccountName:
                        type: string
                        maxLength: 653
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$|\$\{cluster\.
                        description: A target cluster's account to act as, in the namespace that is named
                          like this release's.
                      install:
                        type: object
                        properties:
                          timeout:
                            type: string
                            maxLength: 464
                            pattern: ^(([0-9]+(?:\.[0-9]+)?)(ms|s|m|h|d))+$|\$\{cluster\.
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
                            description: 'Skip Helm''s client-side check of the manifest. Unset: skip
                              it under server-side apply.'
                          disableSchemaValidation:
                            type: boolean
                            description: Don't check values against the chart's `values.schema.json`.
                          takeOwnership:
                            type: boolean
                            description: Take over existing objects that Helm doesn't manage for this
                              release.
                          crds:
                            enum:
                            - Skip
                            - Create
                            - CreateReplace
                            type: string
                            description: 'For the chart''s `crds/`: leave them, add the missing ones,
                              or also update the others.'
                          strategy:
                            type: object
                            properties:
                              name:
                                enum:
                                - RemediateOnFailure
                                - RetryOnFailure
                                type: string
                                description: '`RemediateOnFailure` follows `remediation`. `RetryOnFailure`
                                  retries without end.'
                              retryInterval:
                                type: string
                                maxLength: 464
                                pattern: ^(([0-9]+(?:\.[0-9]+)?)(ms|s|m|h|d))+$|\$\{cluster\.
                                description: 'The time between retries under `RetryOnFailure`. Unset:
                                  5m.'
                            required:
                            - name
                            description: What happens after a failure.
                            x-kubernetes-validations:
                            - rule: '!has(self.retryInterval) || self.name == ''RetryOnFailure'''
                              message: 'retryInterval needs name: RetryOnFailure'
                          createNamespace:
                            type: boolean
                            description: Create the target namespace if it is missing. It is deleted only
                              if the chart has it too.
                          replace:
                            type: boolean
                            description: Reuse the name of an uninstalled release whose history was kept.
                              This is always done.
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
                                description: 'Remediate the last failure too. Unset: on upgrade, true
                                  if `retries` is above 0.'
                              ignoreTestFailures:
                                type: boolean
                                description: 'Don''t count a failed test as a failure. Unset: `test.ignoreFailures`.'
                            description: 'Unset: retry without end, and never uninstall.'
                          disableTakeOwnership:
                            type: boolean
                            description: 'disableTakeOwnership is not supported: objects are not taken
                              over unless you set takeOwnership: true.'
                            x-kubernetes-validations:
                            - rule: 'false'
                              message: 'disableTakeOwnership is not supported: objects are not taken over
                                unless you set takeOwnership: true'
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
                            description: 'Whether to use server-side apply. `auto`: as the previous Helm
                              revision did.'
                          force:
                            type: boolean
                            description: Replace objects instead of patching them. No effect under server-side
                              apply.
                          cleanupOnFail:
                            type: boolean
                            description: On failure, delete the objects that this action created.
                          timeout:
                            type: string
                            maxLength: 464
                            pattern: ^(([0-9]+(?:\.[0-9]+)?)(ms|s|m|h|d))+$|\$\{cluster\.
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
                            description: 'Skip Helm''s client-side check of the manifest. Unset: skip
                              it under server-side apply.'
                          disableSchemaValidation:
                            type: boolean
                            description: Don't check values against the chart's `values.schema.json`.
                          takeOwnership:
                            type: boolean
                            description: Take over existing objects that Helm doesn't manage for this
                              release.
                          crds:
                            enum:
                            - Skip
                            - Create
                            - CreateReplace
                            type: string
                            description: 'For the chart''s `crds/`: leave them, add the missing ones,
                              or also update the others.'
                          strategy:
                            type: object
                            properties:
                              name:
                                enum:
                                - RemediateOnFailure
                                - RetryOnFailure
                                type: string
                                description: '`RemediateOnFailure` follows `remediation`. `RetryOnFailure`
                                  retries without end.'
                              retryInterval:
                                type: string
                                maxLength: 464
                                pattern: ^(([0-9]+(?:\.[0-9]+)?)(ms|s|m|h|d))+$|\$\{cluster\.
                                description: 'The time between retries under `RetryOnFailure`. Unset:
                                  5m.'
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
                                description: 'Remediate the last failure too. Unset: on upgrade, true
                                  if `retries` is above 0.'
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
                            description: 'disableTakeOwnership is not supported: objects are not taken
                              over unless you set takeOwnership: true.'
                            x-kubernetes-validations:
                            - rule: 'false'
                              message: 'disableTakeOwnership is not supported: objects are not taken over
                                unless you set takeOwnership: true'
                          preserveValues:
                            type: boolean
                            description: 'preserveValues is not supported: put the values to keep in values,
                              valuesFrom or valuesRef.'
                            x-kubernetes-validations:
                            - rule: 'false'
                              message: 'preserveValues is not supported: put the values to keep in values,
                                valuesFrom or valuesRef'
                          chartNameChangeStrategy:
                            type: string
                            description: 'chartNameChangeStrategy is not supported: a renamed chart upgrades
                              in place; to reinstall, delete and recreate the release.'
                            x-kubernetes-validations:
                            - rule: 'false'
                              message: 'chartNameChangeStrategy is not supported: a renamed chart upgrades
                                in place; to reinstall, delete and recreate the release'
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
                            description: 'Whether to use server-side apply. `auto`: as the previous Helm
                              revision did.'
                          force:
                            type: boolean
                            description: Replace objects instead of patching them. No effect under server-side
                              apply.
                          cleanupOnFail:
                            type: boolean
                            description: On failure, delete the objects that this action created.
                          timeout:
                            type: string
                            maxLength: 464
                            pattern: ^(([0-9]+(?:\.[0-9]+)?)(ms|s|m|h|d))+$|\$\{cluster\.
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
                            description: 'recreate is not supported: put a checksum annotation on the
                              chart''s pod template.'
                            x-kubernetes-validations:
                            - rule: 'false'
                              message: 'recreate is not supported: put a checksum annotation on the chart''s
                                pod template'
                        description: Options of `helm rollback`.
                      uninstall:
                        type: object
                        properties:
                          timeout:
                            type: string
                            maxLength: 464
                            pattern: ^(([0-9]+(?:\.[0-9]+)?)(ms|s|m|h|d))+$|\$\{cluster\.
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
                            maxLength: 464
                            pattern: ^(([0-9]+(?:\.[0-9]+)?)(ms|s|m|h|d))+$|\$\{cluster\.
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
                                  maxLength: 653
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$|\$\{cluster\.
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
                            maxLength: 464
                            pattern: ^(([0-9]+(?:\.[0-9]+)?)(ms|s|m|h|d))+$|\$\{cluster\.
                            description: How long an object may be in progress, as in a scale-up, before
                              the release is degraded.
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
                              description: 'Their kind. Unset: every kind of the group that has no entry
                                of its own.'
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
                          description: CEL expressions that judge one kind of object. Its top-level fields
                            are the variables.
                        maxItems: 64
                        description: Rules for kinds that kstatus misjudges. They apply to waits and to
                          `Healthy`.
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
                                    pattern: ^(/.*)?$|\$\{cluster\.
                                  description: JSON pointers, such as `/spec/replicas`. An empty one is
                                    the whole object.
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
                      kubeConfig:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: 'kubeConfig is not supported: enrol the cluster with `helmspoke cluster
                          add`, and name it in cluster.'
                        x-kubernetes-validations:
                        - rule: 'false'
                          message: 'kubeConfig is not supported: enrol the cluster with `helmspoke cluster
                            add`, and name it in cluster'
                      storageNamespace:
                        type: string
                        description: 'storageNamespace is not supported: history lives in targetNamespace;
                          adopt: true carries it over from another namespace.'
                        x-kubernetes-validations:
                        - rule: 'false'
                          message: 'storageNamespace is not supported: history lives in targetNamespace;
                            adopt: true carries it over from another namespace'
                      postRenderStrategy:
                        type: string
                        description: 'postRenderStrategy is not supported: hooks are always post-rendered;
                          narrow a patch with its target.'
                        x-kubernetes-validations:
                        - rule: 'false'
                          message: 'postRenderStrategy is not supported: hooks are always post-rendered;
                            narrow a patch with its target'
                      persistentClient:
                        type: boolean
                        description: 'persistentClient is not supported: remove it: every action has its
                          own client.'
                        x-kubernetes-validations:
                        - rule: 'false'
                          message: 'persistentClient is not supported: remove it: every action has its
                            own client'
                      cluster:
                        type: string
                        description: 'cluster is not supported: the set''s clusterSelector picks them.'
                        x-kubernetes-validations:
                        - rule: 'false'
                          message: 'cluster is not supported: the set''s clusterSelector picks them'
                    description: All of a release's spec except its cluster.
                    x-kubernetes-validations:
                    - rule: 'has(self.manifests) ? !has(self.chart) && !has(self.chartRef) : has(self.chart)
                        != has(self.chartRef)'
                      message: set exactly one of chart and chartRef, or manifests alone
                    - rule: '!has(self.manifests) || !(has(self.values) || has(self.valuesYAML) || has(self.valuesRef)
                        || has(self.valuesFrom))'
                      message: 'manifests are not templated, so they take no values, valuesYAML, valuesRef
                        or valuesFrom: change objects with postRenderers, and wait for a release with
                        dependsOn'
                    - rule: '!has(self.produces) || self.produces.all(a, self.produces.exists_one(b, a.name
                        == b.name))'
                      message: each entry of produces needs its own name
                    - rule: has(self.releaseName) == has(oldSelf.releaseName) && (!has(self.releaseName)
                        || self.releaseName == oldSelf.releaseName)
                      message: 'releaseName is immutable: create another release, then delete this one'
                    - rule: has(self.targetNamespace) == has(oldSelf.targetNamespace) && (!has(self.targetNamespace)
                        || self.targetNamespace == oldSelf.targetNamespace)
                      message: 'targetNamespace is immutable: create another release, then delete this
                        one'
                required:
                - spec
                description: The release to make for each cluster, named `<set>-<cluster>`.
              overrides:
                type: array
                items:
                  type: object
                  properties:
                    clusterSelector:
                      type: object
                      properties:
                        matchLabels:
                          type: object
                          additionalProperties:
                            type: string
                          description: Labels that must all be there.
                        matchExpressions:
                          type: array
                          items:
                            type: object
                            properties:
                              key:
                                type: string
                                maxLength: 317
                                description: The label.
                              operator:
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                                description: How it is compared.
                              values:
                                type: array
                                items:
                                  type: string
                                  maxLength: 63
                                description: For `In` and `NotIn`.
                            required:
                            - key
                            - operator
                            description: A condition on one label.
                            x-kubernetes-validations:
                            - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values)
                                > 0)
                              message: values is required with In and NotIn, and only there
                          maxItems: 64
                          description: Conditions that must all hold.
                      description: Which clusters.
                    values:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: Merged over the template's `values`.
                    chart:
                      type: object
                      properties:
                        version:
                          type: string
                          minLength: 1
                          maxLength: 2048
                          description: A version or a range, in place of the template's `chart.spec.version`.
                      required:
                      - version
                      description: Their chart version. Of the overrides that match a cluster and have
                        one, the last wins.
                  required:
                  - clusterSelector
                  description: Values, or a chart version, for some of the clusters.
                  x-kubernetes-validations:
                  - rule: has(self.values) || has(self.chart)
                    message: an override needs values, chart, or both
                maxItems: 256
                description: Values and chart versions for some of the clusters, applied in order.
              rollout:
                type: object
                properties:
                  waves:
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          type: string
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          description: Its name in status.
                        clusterSelector:
                          type: object
                          properties:
                            matchLabels:
                              type: object
                              additionalProperties:
                                type: string
                              description: Labels that must all be there.
                            matchExpressions:
                              type: array
                              items:
                                type: object
                                properties:
                                  key:
                                    type: string
                                    maxLength: 317
                                    description: The label.
                                  operator:
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                    description: How it is compared.
                                  values:
                                    type: array
                                    items:
                                      type: string
                                      maxLength: 63
                                    description: For `In` and `NotIn`.
                                required:
                                - key
                                - operator
                                description: A condition on one label.
                                x-kubernetes-validations:
                                - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values)
                                    > 0)
                                  message: values is required with In and NotIn, and only there
                              maxItems: 64
                              description: Conditions that must all hold.
                          description: Its clusters, except those that an earlier wave selects.
                        soak:
                          type: string
                          maxLength: 64
                          pattern: ^(([0-9]+(?:\.[0-9]+)?)(ms|s|m|h|d))+$
                          description: How long it must stay Ready and healthy before the next wave opens.
                        approval:
                          enum:
                          - Automatic
                          - Manual
                          type: string
                          description: '`Manual`: no cluster of it moves until an `Approval` names this
                            wave and the set revision.'
                        windows:
                          type: array
                          items:
                            type: object
                            properties:
                              schedule:
                                type: string
                                maxLength: 100
                                description: 'When it opens, as five cron fields: minute, hour, day, month
                                  and weekday.'
                              duration:
                                type: string
                                maxLength: 64
                                pattern: ^(([0-9]+(?:\.[0-9]+)?)(ms|s|m|h|d))+$
                                description: How long it stays open, in elapsed time.
                              timeZone:
                                type: string
                                maxLength: 64
                                description: The IANA zone of `schedule`, such as `Europe/Berlin`.
                            required:
                            - schedule
                            - duration
                            description: A time that recurs, in which clusters may begin to change.
                            x-kubernetes-validations:
                            - rule: self.schedule.matches('(?i)^[[:space:]]*(([*]|(0*[1-5]?[0-9])(-(0*[1-5]?[0-9]))?)(/0*[1-9][0-9]*)?)(,(([*]|(0*[1-5]?[0-9])(-(0*[1-5]?[0-9]))?)(/0*[1-9][0-9]*)?))*[[:space:]]+(([*]|(0*(1?[0-9]|2[0-3]))(-(0*(1?[0-9]|2[0-3])))?)(/0*[1-9][0-9]*)?)(,(([*]|(0*(1?[0-9]|2[0-3]))(-(0*(1?[0-9]|2[0-3])))?)(/0*[1-9][0-9]*)?))*[[:space:]]+(([*]|(0*([1-9]|[12][0-9]|3[01]))(-(0*([1-9]|[12][0-9]|3[01])))?)(/0*[1-9][0-9]*)?|lw?(/0*[1-9][0-9]*)?)(,(([*]|(0*([1-9]|[12][0-9]|3[01]))(-(0*([1-9]|[12][0-9]|3[01])))?)(/0*[1-9][0-9]*)?|lw?(/0*[1-9][0-9]*)?))*[[:space:]]+(([*]|(0*([1-9]|1[0-2])|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(-(0*([1-9]|1[0-2])|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))?)(/0*[1-9][0-9]*)?)(,(([*]|(0*([1-9]|1[0-2])|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(-(0*([1-9]|1[0-2])|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))?)(/0*[1-9][0-9]*)?))*[[:space:]]+(([*]|(0*[0-7]|sun|mon|tue|wed|thu|fri|sat)(-(0*[0-7]|sun|mon|tue|wed|thu|fri|sat))?)(/0*[1-9][0-9]*)?|(0*[0-7]|sun|mon|tue|wed|thu|fri|sat)#0*[1-5]|0*[0-7]l)(,(([*]|(0*[0-7]|sun|mon|tue|wed|thu|fri|sat)(-(0*[0-7]|sun|mon|tue|wed|thu|fri|sat))?)(/0*[1-9][0-9]*)?|(0*[0-7]|sun|mon|tue|wed|thu|fri|sat)#0*[1-5]|0*[0-7]l))*[[:space:]]*$')
                              message: schedule needs five cron fields, for the minute, hour, day, month
                                and weekday, such as "0 2 * * Tue,Wed"
                            - rule: '[24 * duration(self.duration.replace(''d'', ''h'')).getSeconds()
                                - 23 * duration(self.duration.replace(''d'', ''ns'')).getSeconds()].all(s,
                                s >= 1 && s <= 31622400)'
                              message: duration must be between 1s and 366d, such as 3h or 2d
                            - rule: '!has(self.timeZone) || (self.timeZone.matches(''^[A-Z][-+_A-Za-z0-9]*(/[-+_A-Za-z0-9]+)*$'')
                                && self.timeZone != ''Local'' && timestamp(''2030-01-01T00:00:00Z'').getHours(self.timeZone)
                                >= 0)'
                              message: timeZone must be a name from the IANA database, such as Europe/Berlin
                                or UTC
                          maxItems: 16
                          description: 'A cluster of it begins to change only while one of these is open.
                            Unset: at any time.'
                      required:
                      - name
                      - clusterSelector
                      description: Clusters that change together.
                    maxItems: 32
                    description: The waves, in order. The clusters that none of them selects form a last
                      wave, `rest`.
                  maxUnavailable:
                    x-kubernetes-int-or-string: true
                    pattern: ^(100|[1-9][0-9]?)%$
                    description: 'How many clusters of a wave change at once: a number, or a percentage
                      of the wave.'
                  maxFailures:
                    type: integer
                    minimum: 0
                    description: How many clusters may fail on a set revision before its rollout stops.
                  onFailure:
                    enum:
                    - Stop
                    - Rollback
                    type: string
                    description: '`Rollback`: when it stops, the clusters that have the revision return
                      to the last good.'
                description: 'Unset: every cluster changes at once.'
                x-kubernetes-validations:
                - rule: '!has(self.waves) || self.waves.all(a, a.name != ''rest'' && self.waves.exists_one(b,
                    a.name == b.name))'
                  message: each wave needs its own name, and rest is taken by the last
                - rule: '!has(self.maxUnavailable) || type(self.maxUnavailable) == string || self.maxUnavailable
                    >= 1'
                  message: 'maxUnavailable must be at least 1: to stop a rollout, set paused'
              paused:
                type: boolean
                description: Move no cluster to another set revision, except for `helmspoke rollback`.
              revisionHistoryLimit:
                type: integer
                maximum: 50
                minimum: 0
                description: How many earlier entries `status.history` keeps, each with its revision for
                  a rollback.
            required:
            - clusterSelector
            - template
            description: One HelmRelease for each cluster that a selector picks, changed in waves.
            x-kubernetes-validations:
            - rule: '!has(self.overrides) || self.overrides.all(o, !has(o.chart)) || (has(self.template.spec.chart)
                && self.template.spec.chart.spec.sourceRef.kind == ''HelmRepository'')'
              message: 'an override''s chart.version needs a chart from a HelmRepository: for any other
                chart, put a variable in the name of the source'
            - rule: '!has(self.template.spec.manifests) || !has(self.overrides) || self.overrides.all(o,
                !has(o.values))'
              message: 'manifests take no values, so an override can set none: put a variable such as
                ${cluster.name} in manifests.path or in postRenderers'
          status:
            type: object
            properties:
              clusters:
                type: integer
                description: How many are selected.
              updated:
                type: integer
                description: Clusters whose release has the newest set revision.
              ready:
                type: integer
                description: Clusters whose release is Ready, on any set revision.
              failed:
                type: integer
                description: Clusters whose release has failed or can't be created, or whose health fails
                  the rollout.
              healthy:
                type: integer
                description: 'Clusters whose release has `Healthy=True`. Unset: the hub is too old to
                  count them.'
              degraded:
                type: integer
                description: Clusters whose release has `Healthy=False`. It is set whenever `healthy`
                  is.
              offline:
                type: integer
                description: Clusters that are not connected. They catch up later.
              suspended:
                type: integer
                description: Clusters that are suspended, or whose release is. They also catch up later.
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
                description: '`Ready`: the rollout is complete, and the release of every connected cluster
                  is Ready.'
              revision:
                type: string
                description: 'The newest set revision, or the one that a rollback holds. A set revision
                  is one state of the

                  template and of all that the clusters share.'
              lastGoodRevision:
                type: string
                description: The last set revision that passed every wave. A cluster that joins gets this
                  one.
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
                      description: The commit, digest or chart version.
                  required:
                  - kind
                  - name
                  - namespace
                  - revision
                  description: The revision of one source that a set revision pins.
                description: 'The source revisions that the newest set revision pins: the first 20.'
              wave:
                type: string
                description: The wave in progress.
              waves:
                type: array
                items:
                  type: object
                  properties:
                    clusters:
                      type: integer
                      description: How many are selected.
                    updated:
                      type: integer
                      description: Clusters whose release has the newest set revision.
                    ready:
                      type: integer
                      description: Clusters whose release is Ready, on any set revision.
                    failed:
                      type: integer
                      description: Clusters whose release has failed or can't be created, or whose health
                        fails the rollout.
                    healthy:
                      type: integer
                      description: 'Clusters whose release has `Healthy=True`. Unset: the hub is too old
                        to count them.'
                    degraded:
                      type: integer
                      description: Clusters whose release has `Healthy=False`. It is set whenever `healthy`
                        is.
                    offline:
                      type: integer
                      description: Clusters that are not connected. They catch up later.
                    suspended:
                      type: integer
                      description: Clusters that are suspended, or whose release is. They also catch up
                        later.
                    name:
                      type: string
                      description: The wave.
                    state:
                      enum:
                      - Pending
                      - AwaitingApproval
                      - AwaitingWindow
                      - Rolling
                      - Soaking
                      - Done
                      type: string
                      description: How far the rollout of the newest set revision has come in this wave.
                  required:
                  - name
                  - state
                  description: The progress of one wave.
                description: Every wave, in order.
              soakingSince:
                type: string
                format: date-time
                description: When the wave in progress became Ready.
              nextWindow:
                type: string
                format: date-time
                description: When the window opens that clusters wait for.
              failures:
                type: array
                items:
                  type: object
                  properties:
                    cluster:
                      type: string
                      description: The cluster.
                    reason:
                      type: string
                      description: The cause, for programs.
                    message:
                      type: string
                      description: The cause, for people, shortened.
                    revision:
                      type: string
                      description: 'The set''s revision that failed. Unset: the release could not be written.'
                    attempt:
                      type: integer
                      description: 'If an action failed: the number of the attempt that is running, or
                        else of the last one.'
                    since:
                      type: string
                      format: date-time
                      description: 'If an action failed: when the first attempt did.'
                  required:
                  - cluster
                  - reason
                  description: Why one cluster is not Ready, or is degraded on a set revision that is
                    not proven yet.
                description: 'The clusters that have failed: the first 10, in the order of the waves.'
              failedOnRevision:
                type: array
                items:
                  type: string
                description: 'The clusters that failed in this rollout and have not recovered on it since:
                  up to 50.'
              failingBefore:
                type: array
                items:
                  type: string
                description: Clusters that were failing before a label change reopened the rollout. They
                  don't stop it.
              degradedBefore:
                type: array
                items:
                  type: string
                description: 'Clusters that have been degraded since before this rollout: up to 50. They
                  don''t stop it.'
              relabelled:
                type: boolean
                description: A label change has altered the last good set revision's releases, and is
                  not proven yet.
              silent:
                type: array
                items:
                  type: string
                description: 'The clusters that went offline while they were deploying the set revision:
                  the first 20.'
              orphaned:
                type: integer
                description: The number of releases whose cluster is no longer selected. They keep running.
              orphans:
                type: array
                items:
                  type: string
                description: 'The clusters of those releases: the first 20.'
              waitingFor:
                type: string
                description: The dependency or dependent that blocks this set, as `Kind namespace/name`.
              heldAt:
                type: string
                description: The set's state when a restore was detected. An edit or a reconcile request
                  ends the hold.
              lastHandledReconcileAt:
                type: string
                description: The last `helmspoke.io/requestedAt` that was handled.
              rollback:
                type: object
                properties:
                  to:
                    type: string
                    description: The set revision to return to.
                  left:
                    type: string
                    description: The set revision that was the newest before.
                  automatic:
                    type: boolean
                    description: '`onFailure` began it, so a change or a reconcile request ends it. Otherwise
                      only `resume`.'
                  now:
                    type: boolean
                    description: Every cluster moves at once.
                  by:
                    type: string
                    description: Who asked for it.
                  at:
                    type: string
                    format: date-time
                    description: When it began.
                  cause:
                    type: string
                    description: The failure that `onFailure` answered.
                  afterRequest:
                    type: string
                    description: The `helmspoke.io/requestedAt` of that moment, which doesn't end it.
                required:
                - to
                - at
                description: The rollback that holds the set.
              handledRollbacks:
                type: array
                items:
                  type: string
                description: The last 10 values of `helmspoke.io/rollbackAt` that were handled, newest
                  first.
              history:
                type: array
                items:
                  type: object
                  properties:
                    number:
                      type: integer
                      description: It counts up from 1.
                    revision:
                      type: string
                      description: The set revision.
                    formerIds:
                      type: array
                      items:
                        type: string
                      description: The IDs that it had before a pin was resolved. An approval of one of
                        them counts.
                    action:
                      enum:
                      - Rollout
                      - Rollback
                      type: string
                      description: How the set came to this revision.
                    by:
                      type: string
                      description: 'For a rollback: who asked for it. Unset: `onFailure`, or nobody was
                        named.'
                    started:
                      type: string
                      format: date-time
                      description: When it began.
                    finished:
                      type: string
                      format: date-time
                      description: When it reached its result.
                    result:
                      enum:
                      - InProgress
                      - Succeeded
                      - Failed
                      - Superseded
                      - RolledBack
                      type: string
                      description: '`Superseded`: another revision replaced it half way. `RolledBack`:
                        a rollback left it.'
                    proven:
                      type: boolean
                      description: The revision has passed every wave, so a rollback can return to it.
                    message:
                      type: string
                      description: Why it failed.
                    changes:
                      type: array
                      items:
                        type: string
                      description: How it differs from the entry before it. It names values, and never
                        quotes them.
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
                            description: The commit, digest or chart version.
                        required:
                        - kind
                        - name
                        - namespace
                        - revision
                        description: The revision of one source that a set revision pins.
                      description: 'What it pins: the first 5.'
                    liveInputs:
                      type: array
                      items:
                        type: string
                      description: 'The inputs that it reads and doesn''t pin, which no rollback restores:
                        the first 5.'
                    approvals:
                      type: array
                      items:
                        type: object
                        properties:
                          wave:
                            type: string
                            description: The wave.
                          by:
                            type: string
                            description: Who approved it.
                          at:
                            type: string
                            format: date-time
                            description: When the hub took the approval.
                        required:
                        - wave
                        - by
                        - at
                        description: The approval that opened one wave.
                      description: The last approval of each wave.
                  required:
                  - number
                  - revision
                  - started
                  description: One rollout of a set revision, or one rollback to it.
                description: The rollouts and rollbacks, newest first.
            description: The observed state of a set. Its size doesn't grow with the number of clusters.
            default:
              observedGeneration: -1
            x-kubernetes-map-type: atomic
