"""Phrases that the messages of hub, agent and command share."""

from collections.abc import Sequence


def list_some(items: Sequence[str], most: int = 10) -> str:
    """The first items, and how many more there are."""
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more
