"""Searches a chart's text, to rule out cheaply that it renders hooks or short-lived Jobs.

A match proves nothing: only rendering does. The search errs on the side of a match.
"""

import os
import re
from enum import Flag, auto
from functools import lru_cache
from pathlib import Path


class Mentions(Flag):
    """What some text mentions. A hook's annotation may be put together from several texts."""

    NOTHING = 0
    HOOK = auto()
    EVENT = auto()
    """The first word of an event such as `pre-install` or `post-upgrade`."""
    JOB_TTL = auto()
    HIDDEN_TEXT = auto()
    """A way to get text that the search can't see: from the cluster, or by decoding."""

    def may_render_hooks(self) -> bool:
        """Whether there may be a hook other than a test."""
        return Mentions.HIDDEN_TEXT in self or (Mentions.HOOK | Mentions.EVENT) in self

    def may_render_job_ttl(self) -> bool:
        return bool(self & (Mentions.JOB_TTL | Mentions.HIDDEN_TEXT))


# Each pattern starts with plain text, which `re` finds much faster than a choice or a boundary.
_PATTERNS = {
    rb"hook(?<!webhook)": Mentions.HOOK,
    rb"pre(?![a-z])": Mentions.EVENT,
    rb"post(?![a-z])": Mentions.EVENT,
    rb"pre(?:install|upgrade|rollback)": Mentions.EVENT,  # `kebabcase` makes an event of these.
    rb"post(?:install|upgrade|rollback)": Mentions.EVENT,
    rb"ttlsecondsafterfinished": Mentions.JOB_TTL,
    rb"lookup(?<![a-z]lookup)(?![a-z])": Mentions.HIDDEN_TEXT,
    rb"b(?:64|32)dec": Mentions.HIDDEN_TEXT,
    rb"decryptaes": Mentions.HIDDEN_TEXT,
    rb"!!binary": Mentions.HIDDEN_TEXT,
    rb"\\(?:x|u0{2}|u0{6})[4-7][0-9a-f]": Mentions.HIDDEN_TEXT,  # A letter, written as an escape.
}


def scan_text(text: bytes) -> Mentions:
    found = Mentions.NOTHING
    lowered = text.replace(b"\0", b"").lower()  # YAML may be in UTF-16.
    for pattern, meaning in _PATTERNS.items():
        if meaning not in found and re.search(pattern, lowered):
            found |= meaning
    return found


@lru_cache(maxsize=256)
def scan_chart(chart: Path, chart_digest: str) -> Mentions:
    """What the files of a chart and of its unpacked subcharts mention. This blocks.

    A template can read any file, and its name. `chart_digest` is only part of the cache key.
    """
    found = Mentions.NOTHING
    for file in chart.rglob("*"):
        if file.is_file():
            found |= scan_text(os.fsencode(file.relative_to(chart))) | scan_text(file.read_bytes())
    return found
