"""Tells a Job that was deleted before it finished from one whose time to live ended. It is pure."""

from helmspoke_agent.cluster.kind_watches import WAS_DELETED
from helmspoke_core.api.base import Json


class ExpiringJob:
    """What the reads and the watch of one Job with `ttlSecondsAfterFinished` have shown.

    A read may miss the end of a Job, but a watch has an event for it. So a Job was interrupted if
    its deletion directly follows a version that was read and was unfinished.
    """

    __slots__ = ("_last_version", "_unfinished_version", "was_interrupted")

    def __init__(self) -> None:
        self._unfinished_version: str | None = None
        self._last_version: str | None = None
        self.was_interrupted = False
        """False whenever it is not certain, because creating the Job again repeats its work."""

    def note_read(self, job: Json) -> None:
        conditions = (job.get("status") or {}).get("conditions") or ()
        holding = {each["type"] for each in conditions if each["status"] == "True"}
        is_unfinished = holding <= {"Suspended"}
        self._unfinished_version = job["metadata"]["resourceVersion"] if is_unfinished else None

    def note_event(self, metadata: Json | None) -> None:
        """`metadata` is None if events may have been missed."""
        self.was_interrupted = False
        if metadata and WAS_DELETED not in metadata:
            self._last_version = metadata["resourceVersion"]
            return
        if metadata and self._unfinished_version:
            self.was_interrupted = self._last_version in (None, self._unfinished_version)
        self._unfinished_version = self._last_version = None
