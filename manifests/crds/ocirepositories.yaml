# Generated from the API models by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: ocirepositories.sources.helmspoke.io
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: sources.helmspoke.io
  scope: Namespaced
  names:
    kind: OCIRepository
    plural: ocirepositories
    singular: ocirepository
    shortNames:
    - hsoci
    categories:
    - helmspoke
  versions:
  - name: v1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: URL
      type: string
      jsonPath: .spec.url
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: An OCI artifact that holds a chart, values files or manifests.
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
              interval:
                type: string
                maxLength: 64
                pattern: ^(([0-9]+(?:\.[0-9]+)?)(ms|s|m|h|d))+$
                description: How often an agent polls for a newer revision.
              timeout:
                type: string
                maxLength: 64
                pattern: ^(([0-9]+(?:\.[0-9]+)?)(ms|s|m|h|d))+$
                description: The longest that one lookup or download may take.
              suspend:
                type: boolean
                description: Stop polling for newer revisions. Releases stay on the revisions that they
                  have.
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
                    description: '`Hub`: in the source''s namespace on the hub. `Target`: in the release''s
                      target namespace.'
                required:
                - name
                description: Credentials for the source.
              certSecretRef:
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
                    description: '`Hub`: in the source''s namespace on the hub. `Target`: in the release''s
                      target namespace.'
                required:
                - name
                description: A private CA (`ca.crt`) and a client certificate (`tls.crt`, `tls.key`).
              proxySecretRef:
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
                    description: '`Hub`: in the source''s namespace on the hub. `Target`: in the release''s
                      target namespace.'
                required:
                - name
                description: 'A proxy: `address`, and optionally `username` and `password`.'
              provider:
                type: string
                maxLength: 32
                description: '`aws`, `azure` or `gcp`: log in with an identity in that cloud.'
              url:
                type: string
                maxLength: 2048
                pattern: ^oci://.+$
                description: '`oci://host/repository`, with no tag.'
              ref:
                type: object
                properties:
                  digest:
                    type: string
                    minLength: 1
                    maxLength: 2048
                    description: A manifest digest, `sha256:...`.
                  semver:
                    type: string
                    minLength: 1
                    maxLength: 2048
                    description: A version range. The highest tag in it is used.
                  semverFilter:
                    type: string
                    minLength: 1
                    maxLength: 2048
                    description: A regular expression that narrows the tags before `semver` is applied.
                  tag:
                    type: string
                    minLength: 1
                    maxLength: 2048
                    description: A tag.
                description: 'Unset: the tag `latest`.'
              layerSelector:
                type: object
                properties:
                  mediaType:
                    type: string
                    minLength: 1
                    maxLength: 2048
                    description: The first layer of this type is used.
                  operation:
                    enum:
                    - extract
                    - copy
                    type: string
                    description: '`extract` unpacks a tar+gzip layer; `copy` keeps a layer with a title
                      as one file.'
                description: 'Unset: the chart''s layer, or else every layer that holds files.'
              insecure:
                type: boolean
                description: Use plain HTTP.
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
                        description: '`Hub`: in the source''s namespace on the hub. `Target`: in the release''s
                          target namespace.'
                    required:
                    - name
                    description: Public keys under `*.pub`. Any one may have signed.
                  matchOIDCIdentity:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    description: 'matchOIDCIdentity is not supported: name a cosign public key in secretRef.'
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: 'matchOIDCIdentity is not supported: name a cosign public key in secretRef'
                  trustedRootSecretRef:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: 'trustedRootSecretRef is not supported: name a cosign public key in secretRef.'
                    x-kubernetes-validations:
                    - rule: 'false'
                      message: 'trustedRootSecretRef is not supported: name a cosign public key in secretRef'
                description: Require a signature.
                x-kubernetes-validations:
                - rule: '!has(self.provider) || self.provider == ''cosign'''
                  message: 'provider must be cosign: sign with a cosign key and name it in secretRef'
                - rule: has(self.secretRef)
                  message: 'keyless verification is not supported: name a cosign public key in secretRef'
              serviceAccountName:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                description: 'A ServiceAccount in the release''s target namespace, whose cloud identity
                  is used. With the

                  provider `generic`, its `imagePullSecrets` are used.'
              ignore:
                type: string
                description: 'ignore is not supported: every file is available; a chart''s own .helmignore
                  applies.'
                x-kubernetes-validations:
                - rule: 'false'
                  message: 'ignore is not supported: every file is available; a chart''s own .helmignore
                    applies'
            required:
            - url
            description: An OCI artifact that holds a chart, values files or manifests.
            x-kubernetes-validations:
            - rule: '!has(self.provider) || self.provider in [''generic'', ''aws'', ''azure'', ''gcp'']'
              message: 'provider must be generic, aws, azure or gcp: for any other service, use secretRef'
