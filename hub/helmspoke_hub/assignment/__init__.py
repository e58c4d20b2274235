"""Builds a release's assignment from its spec and from its inputs on the hub."""
