"""The TargetCluster controller."""
