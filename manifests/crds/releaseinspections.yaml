# Generated from the API models by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: releaseinspections.helmspoke.io
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: helmspoke.io
  scope: Namespaced
  names:
    kind: ReleaseInspection
    plural: releaseinspections
    singular: releaseinspection
    shortNames:
    - hsinspect
  versions:
  - name: v1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Release
      type: string
      jsonPath: .spec.release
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
        description: 'A request for a release''s live objects, Pods and Events, as `helmspoke why --live`
          makes it.


          The hub answers it once, and deletes it after two minutes.'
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
              release:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                description: The HelmRelease, in the same namespace.
            required:
            - release
            description: 'A request for a release''s live objects, Pods and Events, as `helmspoke why
              --live` makes it.


              The hub answers it once, and deletes it after two minutes.'
            x-kubernetes-validations:
            - rule: self == oldSelf
              message: 'an inspection is answered only once: create another'
          status:
            type: object
            properties:
              observedGeneration:
                type: integer
                description: The generation that the conditions describe. It is -1 until the hub has answered.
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
                description: '`Ready` is True if there is a result. Otherwise it says why there is none.'
              result:
                type: object
                properties:
                  revision:
                    type: integer
                    maximum: 2147483647
                    minimum: 0
                    description: 'The newest Helm revision. Unset: nothing is installed, or an uninstall
                      has begun.'
                  objects:
                    type: array
                    items:
                      type: object
                      properties:
                        kind:
                          type: string
                          description: Its kind.
                        namespace:
                          type: string
                          description: 'Its namespace. Unset: its kind has none.'
                        name:
                          type: string
                          description: Its name.
                        hook:
                          type: boolean
                          description: Whether it is the Job or Pod of a hook.
                        health:
                          type: string
                          description: '`Current`, `InProgress`, `Terminating`, `Failed`, `NotFound`,
                            `Forbidden` or `Unknown`.'
                        message:
                          type: string
                          description: Why it is not current.
                      required:
                      - kind
                      - name
                      - health
                      description: One object of the release, and its health.
                    maxItems: 100
                    description: Up to 100 objects. Those that are not current come first.
                  pods:
                    type: array
                    items:
                      type: object
                      properties:
                        namespace:
                          type: string
                          description: Its namespace.
                        name:
                          type: string
                          description: Its name.
                        owner:
                          type: string
                          description: The release's object that it belongs to, as `Kind/name`.
                        phase:
                          type: string
                          description: Its phase, such as `Running`.
                        containers:
                          type: integer
                          maximum: 2147483647
                          minimum: 0
                          description: How many containers it has, without init containers.
                        ready:
                          type: integer
                          maximum: 2147483647
                          minimum: 0
                          description: How many of those are ready.
                        restarts:
                          type: integer
                          maximum: 2147483647
                          minimum: 0
                          description: How often its containers have restarted, with init containers.
                        created:
                          type: string
                          format: date-time
                          description: When it was created.
                        message:
                          type: string
                          description: Why it is not ready.
                      required:
                      - namespace
                      - name
                      - owner
                      - phase
                      - containers
                      - ready
                      - restarts
                      - created
                      description: One Pod of one of the release's objects.
                    maxItems: 50
                    description: Up to 50 Pods. Those that are not ready come first.
                  events:
                    type: array
                    items:
                      type: object
                      properties:
                        about:
                          type: string
                          description: The object, as `Kind/name`.
                        type:
                          type: string
                          description: '`Normal` or `Warning`.'
                        reason:
                          type: string
                          description: What happened, for programs.
                        message:
                          type: string
                          description: What happened, for people.
                        count:
                          type: integer
                          maximum: 2147483647
                          minimum: 0
                          description: How often it happened.
                        lastSeen:
                          type: string
                          format: date-time
                          description: When it last happened.
                      required:
                      - about
                      - type
                      - reason
                      - count
                      - lastSeen
                      description: One Event about an object of the release, or about one of its ReplicaSets
                        or Pods.
                    maxItems: 50
                    description: Up to 50 Events. Warnings come first, and then the newest.
                  notes:
                    type: array
                    items:
                      type: string
                    maxItems: 16
                    description: What was left out, and why.
                description: What the agent found.
            description: The answer to an inspection.
            default:
              observedGeneration: -1
            x-kubernetes-map-type: atomic
