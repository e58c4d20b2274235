"""The one exit: every report and log line about a release passes `Secrets` as it leaves.

A string in a report is redacted unless `_PUBLIC` lists its field, so a new field is safe until
someone decides otherwise.
"""

import asyncio
import traceback
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, NewType

from pydantic import BaseModel

from helmspoke_agent.redaction.redactor import WITHHELD, Effort, Redactor
from helmspoke_core.api.status import (
    Condition,
    Observed,
    Snapshot,
    SourceStatus,
    TestRun,
    ValuesOrigin,
)
from helmspoke_core.report import Findings, Report

Redacted = NewType("Redacted", Report)
"""A report that has passed the exit. The session sends no other."""

Origin = Literal["credentials", "values"]

# Made of the spec, a source's or chart's own metadata, digests, times and fixed words. Outputs
# are what the release asks to export.
_PUBLIC: Mapping[type[BaseModel], Sequence[str]] = {
    Findings: ["outputs"],
    Condition: ["type", "status", "reason"],
    Observed: [
        *("skipped", "storage_driver", "next_retry", "last_attempted_release_action"),
        *("last_attempted_revision", "last_attempted_revision_digest"),
        *("last_attempted_config_digest", "last_handled_reconcile_at"),
        *("last_handled_force_at", "last_handled_reset_at"),
    ],
    Snapshot: [
        *("name", "namespace", "status", "action", "chart_name", "chart_version", "app_version"),
        *("digest", "config_digest", "first_deployed", "last_deployed", "deleted"),
    ],
    SourceStatus: ["kind", "name", "namespace", "revision", "newest", "selector", "dependencies"],
    TestRun: ["last_started", "last_completed", "phase"],
    ValuesOrigin: ["input"],
}
_LONGEST_QUOTE = 8000
_MOST_REMEMBERED = 256


class Secrets:
    """What one release has read from Secrets, now and for its earlier revisions."""

    def __init__(self) -> None:
        self._known: dict[Origin, list[object]] = {}
        self._redactor = Redactor()
        self._public: frozenset[str] = frozenset()
        self._redacted: dict[str, str] = {}
        self._learning = asyncio.Lock()

    async def learn(self, origin: Origin, secrets: list[object]) -> None:
        """Replace the secrets of one origin: contents of keys as bytes, and parsed values."""
        async with self._learning:
            if secrets != self._known.get(origin, []):
                known = {**self._known, origin: secrets}
                self._redactor = await asyncio.to_thread(_redactor_of, known.values())
                self._known, self._redacted = known, {}

    def spare(self, phrases: Iterable[str]) -> None:
        """Name what the hub knows already, such as `apps/web`: a secret `web` doesn't hide it."""
        if (public := frozenset(phrases)) != self._public:
            self._public, self._redacted = public, {}

    async def quote(self, text: str) -> str:
        """Text of Helm or the API server, shortened for a message or the owner record.

        Unlike the exit, it also removes values such as `1` and `true`, which in the agent's own
        sentences would be there by chance.
        """
        quoted = await asyncio.to_thread(self._redactor, text)
        if len(quoted) <= _LONGEST_QUOTE:
            return quoted
        return f"{quoted[: _LONGEST_QUOTE // 2]} [...] {quoted[-_LONGEST_QUOTE // 2 :]}"

    def redact(self, text: str, effort: Effort | None = None) -> str:
        """This runs on the event loop, so one log line, or one whole report, gets one `Effort`."""
        if (redacted := self._redacted.get(text)) is None:
            redacted = self._redactor(
                text, trivial=False, spare=self._public, effort=effort or Effort()
            )
            if len(self._redacted) >= _MOST_REMEMBERED:
                self._redacted.clear()
            if self._redactor and len(text) <= _LONGEST_QUOTE and redacted != WITHHELD:
                self._redacted[text] = redacted
        return redacted

    def redact_report(self, report: Report) -> Redacted:
        if not self._redactor:
            return Redacted(report)
        effort = Effort()

        def redacted(value: Any) -> Any:
            match value:
                case str():
                    return self.redact(value, effort)
                case tuple():
                    return tuple(map(redacted, value))
                case dict():
                    return dict(map(redacted, value.items()))
                case BaseModel():
                    public = _PUBLIC.get(type(value), ())
                    fields = {name: redacted(v) for name, v in value if name not in public}
                    return value.model_copy(update=fields)
            return value

        return Redacted(replace(report, findings=redacted(report.findings)))


def without_text(error: Exception) -> str:
    """An unexpected error for the log: its type and stack. Its text may quote anything."""
    return f"{type(error).__name__}:\n{''.join(traceback.format_tb(error.__traceback__))}"


def values_no_longer_set(earlier: Iterable[object], current: object) -> list[object]:
    """The values of earlier revisions that `current` doesn't have, wherever they stood.

    Nothing says which of them came from a Secret, and an error may quote the one that is replaced.
    """
    still_set = set(_leaves(current))
    found = (leaf for tree in earlier for leaf in _leaves(tree) if leaf not in still_set)
    return list(dict.fromkeys(found))


def _leaves(tree: object) -> Iterator[object]:
    pending = [tree]
    while pending:
        if isinstance(node := pending.pop(), dict | list):
            pending += node.values() if isinstance(node, dict) else node
        else:
            yield node


def _redactor_of(known: Iterable[list[object]]) -> Redactor:
    redactor = Redactor()
    for secret in (secret for secrets in known for secret in secrets):
        if isinstance(secret, bytes):
            redactor.add(secret)
        else:
            redactor.add_values(secret)
    redactor.prepare()
    return redactor
