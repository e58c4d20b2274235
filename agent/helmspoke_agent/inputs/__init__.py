"""Resolves a release's chart and values, and polls its sources for newer revisions."""
