"""The hub's writes to the API server."""
