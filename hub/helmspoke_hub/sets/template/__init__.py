"""Turns a set's template into one release for each cluster that it selects."""
