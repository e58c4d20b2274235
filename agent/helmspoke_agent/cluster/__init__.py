"""The target cluster's API server, as one release's account may use it."""
