"""Finds the newest revision of a source, and fetches the files or the chart of a revision.

The rest of the agent uses `store.Sources`, and describes what it wants with `query.Query`. Each
kind of source (`git`, `oci`, `helm_repository`, `bucket`) implements `remote.Remote`. The files of
one source revision are called an artifact.
"""
