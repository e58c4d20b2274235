"""The HelmReleaseSet controller: one release on each of many clusters, changed in waves.

A member is a cluster that a set selects. A child is the HelmRelease that the set makes for a
member. An orphan is a child whose cluster is no longer selected.

controller.py applies what plan.py decides. A plan renders each member's release (template/),
decides on the newest set revision (next_revision/), assesses each member (members.py), applies the
rules of a rollout (rollout/waves.py), and composes the status (status.py).
"""
