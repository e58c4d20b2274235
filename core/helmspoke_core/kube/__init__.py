"""Kubernetes access in plain JSON: a client, list-and-watch caches and Leases."""
