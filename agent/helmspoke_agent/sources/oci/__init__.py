"""The source kind `OCIRepository`, and Helm repositories in a registry."""
