"""Builds the chart that Helm is given, from a source's files."""
