"""`helmspoke migrate`: writes specs that adopt the releases that Flux or Helm has installed."""
