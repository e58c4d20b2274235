"""Helm's release records, read and repaired directly: observing a release starts no process."""

DEFAULT_MAX_SIZE = 32 * 2**20
"""Bytes in the record of one revision, once it is decompressed."""
