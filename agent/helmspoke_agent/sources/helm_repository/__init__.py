"""The source kind `HelmRepository`, over HTTP."""
