tag: ""
# If set, the Deployment has one Pod, with this outcome: ready, fail or hang.
outcome: ""
