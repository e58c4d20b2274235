"""The gate: it makes a change to a release wait for the release's dependencies."""
