"""`helmspoke check`: finds the mistakes in spec files, without a cluster."""
