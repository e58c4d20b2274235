"""The two kinds of fault that a source can have, and helpers for their messages.

Sources that differ only in name share their work. So a fault is raised without the source's name,
and each caller adds its own name with `prefix_faults`.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from helmspoke_core.faults import Fault, Reason

_LONGEST_QUOTE = 600
_LONGEST_LIST = 10


def unavailable(message: str) -> Fault:
    """The fault for a lookup or a download that failed."""
    return Fault(Reason.SOURCE_NOT_READY, message)


def invalid(message: str) -> Fault:
    """The fault for something that was downloaded but can't be used."""
    return Fault(Reason.ARTIFACT_FAILED, message)


@contextmanager
def prefix_faults(subject: str) -> Iterator[None]:
    """Put `subject` before the message of any fault that is raised in the block."""
    try:
        yield
    except Fault as fault:
        raise type(fault)(fault.reason, f"{subject}: {fault.message}") from None


def printable(text: str) -> str:
    """Untrusted text as one short line, without control characters."""
    line = " ".join(text[: 4 * _LONGEST_QUOTE].split())
    line = "".join(character if character.isprintable() else "?" for character in line)
    return line if len(line) <= _LONGEST_QUOTE else line[:_LONGEST_QUOTE] + "..."


def short_list(names: Iterable[str]) -> str:
    """The first few names, for a message that lists what does exist."""
    listed = list(names)
    more = f" and {len(listed) - _LONGEST_LIST} more" if len(listed) > _LONGEST_LIST else ""
    return (printable(", ".join(listed[:_LONGEST_LIST])) or "none") + more
