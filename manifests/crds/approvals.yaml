# Generated from the API models by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: approvals.helmspoke.io
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: helmspoke.io
  scope: Namespaced
  names:
    kind: Approval
    plural: approvals
    singular: approval
    shortNames:
    - hsapproval
  versions:
  - name: v1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Set
      type: string
      jsonPath: .spec.set
    - name: Wave
      type: string
      jsonPath: .spec.wave
    - name: Revision
      type: string
      jsonPath: .spec.revision
    - name: By
      type: string
      jsonPath: .spec.by
    - name: Lapsed
      type: string
      jsonPath: .metadata.labels.helmspoke\.io/lapsed
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    selectableFields:
    - jsonPath: .spec.set
    - jsonPath: .spec.wave
    - jsonPath: .spec.revision
    schema:
      openAPIV3Schema:
        type: object
        description: 'Opens a wave that has `approval: Manual`, as `helmspoke approve` does.


          The hub labels it `helmspoke.io/lapsed` when that wave has passed, or when another revision

          replaces its own. It then opens nothing.'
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
              set:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                description: The `HelmReleaseSet`, in the same namespace.
              wave:
                type: string
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                description: The wave.
              revision:
                type: string
                pattern: ^[0-9a-f]{20}$
                description: The set revision, as `status.revision` shows it.
              by:
                type: string
                minLength: 1
                maxLength: 253
                description: Who approves. The hub's admission policy requires the name of the user who
                  creates it.
            required:
            - set
            - wave
            - revision
            - by
            description: 'Opens a wave that has `approval: Manual`, as `helmspoke approve` does.


              The hub labels it `helmspoke.io/lapsed` when that wave has passed, or when another revision

              replaces its own. It then opens nothing.'
            x-kubernetes-validations:
            - rule: self == oldSelf
              message: 'an approval can''t be changed: create another'
