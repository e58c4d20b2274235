"""Runs the `helm` program. Whether to run it is decided in `helmspoke_agent.lifecycle`."""
