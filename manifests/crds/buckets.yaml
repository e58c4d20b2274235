# Generated from the API models by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: buckets.sources.helmspoke.io
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: sources.helmspoke.io
  scope: Namespaced
  names:
    kind: Bucket
    plural: buckets
    singular: bucket
    shortNames:
    - hsbucket
    categories:
    - helmspoke
  versions:
  - name: v1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Endpoint
      type: string
      jsonPath: .spec.endpoint
    - name: Bucket
      type: string
      jsonPath: .spec.bucketName
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: 'A bucket of charts, values files or manifests: S3-compatible, Azure Blob or Google''s.'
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
              bucketName:
                type: string
                minLength: 1
                maxLength: 2048
                description: The bucket, or Azure's container.
              endpoint:
                type: string
                minLength: 1
                maxLength: 2048
                description: 'The service''s `host` or `host:port`. For Azure: `https://ACCOUNT.blob.core.windows.net`.'
              region:
                type: string
                minLength: 1
                maxLength: 2048
                description: The bucket's region.
              prefix:
                type: string
                minLength: 1
                maxLength: 2048
                description: Use only the objects whose keys start with this.
              insecure:
                type: boolean
                description: Use plain HTTP.
              serviceAccountName:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                description: A ServiceAccount in the release's target namespace, whose cloud identity
                  is used.
              ignore:
                type: string
                description: 'ignore is not supported: use prefix; otherwise every file is available;
                  a chart''s own .helmignore applies.'
                x-kubernetes-validations:
                - rule: 'false'
                  message: 'ignore is not supported: use prefix; otherwise every file is available; a
                    chart''s own .helmignore applies'
              sts:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: 'sts is not supported: use provider: aws for a role in AWS, or else secretRef.'
                x-kubernetes-validations:
                - rule: 'false'
                  message: 'sts is not supported: use provider: aws for a role in AWS, or else secretRef'
            required:
            - bucketName
            - endpoint
            description: 'A bucket of charts, values files or manifests: S3-compatible, Azure Blob or
              Google''s.'
            x-kubernetes-validations:
            - rule: '!has(self.provider) || self.provider in [''generic'', ''aws'', ''azure'', ''gcp'']'
              message: 'provider must be generic, aws, azure or gcp: for any other service, use secretRef'
            - rule: '!has(self.serviceAccountName) || !((!has(self.provider) || self.provider == ''generic'')
                || has(self.secretRef))'
              message: serviceAccountName needs provider aws, azure or gcp, and no secretRef
