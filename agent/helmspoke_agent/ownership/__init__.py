"""Which Helm releases, revisions and objects belong to which HelmRelease."""
