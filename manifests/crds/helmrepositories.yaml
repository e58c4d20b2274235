# Generated from the API models by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: helmrepositories.sources.helmspoke.io
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: sources.helmspoke.io
  scope: Namespaced
  names:
    kind: HelmRepository
    plural: helmrepositories
    singular: helmrepository
    shortNames:
    - hsrepo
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
        description: 'A Helm chart repository: an `index.yaml` over HTTP, or a path in an OCI registry.'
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
                pattern: ^(http|https|oci)://.+$
                description: An `http://`, `https://` or `oci://` address.
              type:
                enum:
                - default
                - oci
                type: string
                description: '`oci` for a registry. An `oci://` URL implies it.'
              passCredentials:
                type: boolean
                description: Send the credentials to other hosts that the index names, too.
              insecure:
                type: boolean
                description: Use plain HTTP with a registry.
              ignoreDigests:
                type: boolean
                description: Accept a chart whose digest in `index.yaml` is wrong.
              accessFrom:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: 'accessFrom is not supported: list the namespaces in the annotation helmspoke.io/share-with.'
                x-kubernetes-validations:
                - rule: 'false'
                  message: 'accessFrom is not supported: list the namespaces in the annotation helmspoke.io/share-with'
            required:
            - url
            description: 'A Helm chart repository: an `index.yaml` over HTTP, or a path in an OCI registry.'
            x-kubernetes-validations:
            - rule: '!has(self.provider) || self.provider in [''generic'', ''aws'', ''azure'', ''gcp'']'
              message: 'provider must be generic, aws, azure or gcp: for any other service, use secretRef'
            - rule: (!has(self.provider) || self.provider == 'generic') || self.url.startsWith('oci://')
              message: 'a provider needs an oci:// URL: for an index.yaml, use secretRef'
