"""How a release's objects are doing in the target cluster."""
