"""The rules of a rollout: which clusters get which revision, and when."""
