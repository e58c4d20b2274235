"""Helm's own formats (values, manifests, version ranges and release records), and set templates.

The hub, the agent and the command line share this package. It never runs Helm.
"""
