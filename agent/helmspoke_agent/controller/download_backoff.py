"""Keeps a release that is retried every minute from repeating a download that was refused."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from helmspoke_agent.controller.saved_assignment import SavedAssignment
from helmspoke_agent.inputs.poller import Poll, rest_after, with_next_try
from helmspoke_agent.inputs.source_refs import UsedSource
from helmspoke_agent.sources.errors import Unavailable
from helmspoke_core.faults import Fault


@dataclass(frozen=True, slots=True)
class _Failure:
    poll: Poll
    revision: str
    fault: Fault

    @property
    def key(self) -> tuple[str, str]:
        return self.revision, self.fault.message


class DownloadBackoff:
    """The last failed download of one release.

    The time of the next try is kept with the source's poll. So releases that met the same refusal
    make one try between them. A release that did not meet it is never held up: its files may be in
    the cache.
    """

    def __init__(self) -> None:
        self._failure: _Failure | None = None
        self._is_asked_for = False

    def reset(self) -> None:
        """Let the next attempt reach the server."""
        self._is_asked_for = True

    @contextmanager
    def attempt(
        self, assignment: SavedAssignment, polls: Sequence[tuple[UsedSource, Poll]]
    ) -> Iterator[None]:
        """Run a block that downloads, or raise the last fault again if it is too early for that."""
        wanted = [(poll, assignment.revision_of(use)) for use, poll in polls]
        last, is_asked_for, self._is_asked_for = self._failure, self._is_asked_for, False
        if (
            last
            and not is_asked_for
            and (last.poll, last.revision) in wanted
            and time.monotonic() < last.poll.refused_downloads.get(last.key, 0)
        ):
            raise last.fault.with_traceback(None)
        self._failure = None
        try:
            yield
        except Unavailable as fault:
            kept = with_next_try(fault)
            for use, poll in polls:
                if poll.query.name == fault.subject and (revision := assignment.revision_of(use)):
                    self._note(_Failure(poll, revision, kept), rest_after(fault, use.interval))
            raise kept from None
        if last:  # The others need wait no longer.
            last.poll.refused_downloads.pop(last.key, None)

    def _note(self, failure: _Failure, rest: float) -> None:
        now, poll = time.monotonic(), failure.poll
        pending = {key: until for key, until in poll.refused_downloads.items() if until > now}
        poll.refused_downloads = pending | {failure.key: now + rest}
        self._failure = failure
