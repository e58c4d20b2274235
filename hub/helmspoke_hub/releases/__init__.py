"""The HelmRelease controller: what to send to a release's agent, and what its status says."""
