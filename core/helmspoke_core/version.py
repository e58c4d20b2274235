"""The product's version, and the protocol's."""

from importlib.metadata import version

VERSION = version("helmspoke")

PROTOCOL = 1
"""The protocol's version. Raise it only for a change that an older peer can't ignore."""

OLDEST_PROTOCOL = 1
"""The oldest version that a peer may speak."""
