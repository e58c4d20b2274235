"""Helm's formats, for the agent and the commands: values, manifests, versions and records."""
