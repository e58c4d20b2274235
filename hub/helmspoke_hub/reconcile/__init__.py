"""What the controllers share: the reconcile loop, and the live checks before a deletion."""
