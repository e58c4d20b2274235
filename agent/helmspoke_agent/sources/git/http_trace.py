"""Reads the last HTTP response from git's trace.

Git's own messages give neither the target of a redirect nor `Retry-After`.
"""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

_RECEIVED = re.compile(r"^<= Recv header: (.*)", re.MULTILINE)
_STATUS_LINE = re.compile(r"HTTP/\S+ ([0-9]{3})\b")
_TAIL = 2**20


@dataclass(frozen=True, slots=True)
class LastResponse:
    """The head of a response. Its status is 0 if there was none, as over SSH."""

    status: int = 0
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    """By their names in lower case. The values of a repeated header are joined by commas."""


def variables(file: Path) -> dict[str, str]:
    """The variables that make git trace to `file`. It leaves out bodies and credentials."""
    return {
        "GIT_TRACE_CURL": str(file.absolute()),
        "GIT_TRACE_CURL_NO_DATA": "1",
        "GIT_TRACE_BARE": "1",
    }


def take_last_response(file: Path) -> LastResponse:
    """Read the trace and empty it."""
    with file.open("a+b") as trace:
        trace.seek(max(0, trace.seek(0, os.SEEK_END) - _TAIL))
        text = trace.read().decode(errors="replace")
        trace.truncate(0)
    status, values = 0, dict[str, list[str]]()
    for line in _RECEIVED.findall(text):
        if start := _STATUS_LINE.match(line):
            status, values = int(start[1]), {}
        else:
            name, _, value = line.partition(":")
            values.setdefault(name.lower(), []).append(value.strip())
    headers = {name: ", ".join(dict.fromkeys(each)) for name, each in values.items()}
    return LastResponse(status, headers)
