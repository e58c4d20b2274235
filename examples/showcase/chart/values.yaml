replicas: 1
memory: 256Mi
# What the service finds in its environment.
settings: {}
# The name under which other clusters reach the service. If set, it is written to a ConfigMap.
host: ""
port: 8080
# If set, a PodDisruptionBudget keeps so many Pods running.
minAvailable: 0
# If set, a Job runs before each upgrade, and has this outcome in a sandbox.
migration: ""
