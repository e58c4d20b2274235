# Generated from the API models by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: targetclusters.helmspoke.io
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: helmspoke.io
  scope: Cluster
  names:
    kind: TargetCluster
    plural: targetclusters
    singular: targetcluster
    shortNames:
    - hsc
    categories:
    - helmspoke
  versions:
  - name: v1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Connected
      type: string
      jsonPath: .status.conditions[?(@.type=="Connected")].status
    - name: Agent
      type: string
      jsonPath: .status.agents[0].version
    - name: Kubernetes
      type: string
      jsonPath: .status.agents[0].kubernetesVersion
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Status
      type: string
      jsonPath: .status.conditions[?(@.type=="Connected")].message
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        type: object
        description: A cluster that runs an agent.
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
              access:
                type: array
                items:
                  type: object
                  properties:
                    namespace:
                      type: string
                      maxLength: 63
                      pattern: ^(\*|[a-z0-9]([-a-z0-9]*[a-z0-9])?)$
                      description: A namespace, or `*` for all namespaces that no other entry names.
                    serviceAccount:
                      type: string
                      maxLength: 317
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?/[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      description: An account in the target cluster, as `namespace/name`, that those releases
                        must act as.
                  required:
                  - namespace
                  description: A hub namespace whose releases may target the cluster.
                description: The hub namespaces that may deploy here.
              vars:
                type: object
                additionalProperties:
                  type: string
                description: Strings for the templates of sets, as `${cluster.vars.KEY}`.
              suspend:
                type: boolean
                description: Change nothing on this cluster. Deletions wait.
              cordoned:
                type: boolean
                description: No set selects this cluster. `helmspoke cluster drain` and `detach` set it.
            required:
            - access
            description: A cluster that runs an agent.
          status:
            type: object
            properties:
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
                description: '`Connected` is true if the agent of every installation that has enrolled
                  one is connected.'
              agents:
                type: array
                items:
                  type: object
                  properties:
                    installation:
                      type: string
                      description: The hub's `--name`.
                    connected:
                      type: boolean
                      description: Whether the hub has heard from it within `--offline-after`, by default
                        30 seconds.
                    lastSeen:
                      type: string
                      format: date-time
                      description: When it connected or, if it is offline, when the hub last heard from
                        it.
                    version:
                      type: string
                      description: The agent's version.
                    capabilities:
                      type: array
                      items:
                        type: string
                      description: What it can do beyond version 0.1.
                    helmVersion:
                      type: string
                      description: The version of the agent's Helm.
                    kubernetesVersion:
                      type: string
                      description: The cluster's version.
                    ca:
                      type: string
                      description: The CA that signed the certificate that it last connected with.
                    orphaned:
                      type: array
                      items:
                        type: string
                      description: 'Releases that it runs and that the hub doesn''t have: the first 50.'
                    orphanedCount:
                      type: integer
                      description: How many such releases there are in all.
                  required:
                  - installation
                  - connected
                  description: The agent of one hub installation.
                description: One entry for each hub installation.
            description: The observed state of a cluster.
            default:
              observedGeneration: -1
            x-kubernetes-map-type: atomic
