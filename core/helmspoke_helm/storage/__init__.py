"""Reads and repairs the records that Helm stores for each revision of a release.

The storage is accessed directly, so observing a release starts no Helm process.
"""

DEFAULT_MAX_SIZE = 32 * 2**20
"""The default limit on one record, in bytes after decompression."""
