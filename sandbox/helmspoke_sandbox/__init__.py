"""The sandbox: real Kubernetes control planes, a hub and agents, all as local processes.

The demo, the tests and the benchmarks use it. Start with `sandbox.Sandbox`.
"""
