"""What the hub, the agent and clients share: API models, Kubernetes access and a read model."""
