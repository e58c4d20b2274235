# Generated from the API models by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gitrepositories.sources.helmspoke.io
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: sources.helmspoke.io
  scope: Namespaced
  names:
    kind: GitRepository
    plural: gitrepositories
    singular: gitrepository
    shortNames:
    - hsgit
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
        description: A Git repository that holds charts, values files or manifests.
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
                description: '`github`: log in as the GitHub App in `secretRef`. `aws` (CodeCommit) or
                  `azure` (Azure

                  DevOps): log in with an identity in that cloud.'
              url:
                type: string
                maxLength: 2048
                pattern: ^(http|https|ssh)://.+$
                description: An `http://`, `https://` or `ssh://` address.
              ref:
                type: object
                properties:
                  branch:
                    type: string
                    minLength: 1
                    maxLength: 2048
                    description: A branch.
                  tag:
                    type: string
                    minLength: 1
                    maxLength: 2048
                    description: A tag.
                  semver:
                    type: string
                    minLength: 1
                    maxLength: 2048
                    description: A version range. The highest tag in it is used.
                  name:
                    type: string
                    minLength: 1
                    maxLength: 2048
                    description: A full ref, such as `refs/pull/7/head`.
                  commit:
                    type: string
                    minLength: 1
                    maxLength: 2048
                    description: A full commit hash.
                description: 'Unset: the remote''s default branch.'
              recurseSubmodules:
                type: boolean
                description: Fetch submodules too.
              sparseCheckout:
                type: array
                items:
                  type: string
                  minLength: 1
                  maxLength: 2048
                description: Check out only these folders.
              verify:
                type: object
                properties:
                  mode:
                    enum:
                    - head
                    - HEAD
                    - Tag
                    - TagAndHEAD
                    type: string
                    description: 'What must be signed: the commit, the tag, or both.'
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
                    description: 'Public keys: SSH under `*.sshpub`, PGP under any other name.'
                required:
                - secretRef
                description: Require a signed commit or tag.
              serviceAccountName:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                description: A ServiceAccount in the release's target namespace, whose cloud identity
                  is used.
              include:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                description: 'include is not supported: use recurseSubmodules, or one valuesRef entry
                  for each repository.'
                x-kubernetes-validations:
                - rule: 'false'
                  message: 'include is not supported: use recurseSubmodules, or one valuesRef entry for
                    each repository'
              ignore:
                type: string
                description: 'ignore is not supported: use sparseCheckout; otherwise every file is available;
                  a chart''s own .helmignore applies.'
                x-kubernetes-validations:
                - rule: 'false'
                  message: 'ignore is not supported: use sparseCheckout; otherwise every file is available;
                    a chart''s own .helmignore applies'
            required:
            - url
            description: A Git repository that holds charts, values files or manifests.
            x-kubernetes-validations:
            - rule: '!has(self.provider) || self.provider in [''generic'', ''aws'', ''azure'', ''github'']'
              message: 'provider must be generic, aws, azure or github: for any other service, use secretRef'
            - rule: '!has(self.provider) || self.provider != ''github'' || has(self.secretRef)'
              message: provider github needs secretRef, with the App's ID and private key
            - rule: '!has(self.serviceAccountName) || (has(self.provider) && self.provider in [''aws'',
                ''azure''])'
              message: 'serviceAccountName needs provider aws or azure: otherwise use secretRef'
