"""What the agent holds for one release between passes, and the report that follows from it."""

import asyncio
import time
from dataclasses import dataclass, field

from helmspoke_agent.cluster.watches import RecordVersions
from helmspoke_agent.controller.accept import Refusal
from helmspoke_agent.controller.saved_assignment import SavedAssignment
from helmspoke_agent.inputs.poller import Poll
from helmspoke_agent.inputs.source_refs import SourceUse
from helmspoke_agent.redaction.secrets import Secrets
from helmspoke_core.api.kinds import Key
from helmspoke_core.api.status import DRIFTED, READY, STALLED, Condition, SourceStatus, find
from helmspoke_core.assignment import Controls, Stamp
from helmspoke_core.faults import Reason
from helmspoke_core.report import Findings, Report

_QUIET_AFTER_REPAIR = (Reason.DRIFT_CORRECTED, Reason.NO_DRIFT_DETECTED)


@dataclass(frozen=True, slots=True)
class Outcome:
    """What a pass found, and the assignment and revisions that it worked from."""

    stamp: Stamp
    revisions: dict[str, str]
    findings: Findings


@dataclass(eq=False)
class AssignedRelease:
    key: Key
    saved: SavedAssignment | None = None
    stored: SavedAssignment | None = None
    """What the Secret holds."""
    refusal: Refusal | None = None
    outcome: Outcome | None = None
    secrets: Secrets = field(default_factory=Secrets)
    may_uninstall: bool = False
    """The hub has asked for it in this session. An older order may have been withdrawn since."""
    confirmed: bool = False
    """The hub has been told that the release is let go. A report would displace that message."""
    polls: list[tuple[SourceUse, Poll]] = field(default_factory=list)
    assigned_at: float = field(default_factory=time.monotonic)
    poll_since: float | None = None
    """The next pass must first have every source polled after this time."""
    handled: Controls = field(default_factory=Controls)
    """The controls of the last pass that came to an end."""
    look: int = 0
    looked: int = 0
    faults: int = 0
    in_pass: bool = False
    records_seen: RecordVersions = field(default_factory=RecordVersions)
    records_changed: RecordVersions = field(default_factory=RecordVersions)
    """A pass has seen its own writes, and its Helm's, so they call for no other."""
    woken: asyncio.Event = field(default_factory=asyncio.Event)
    preparing: asyncio.Timeout | None = None
    """Set while a pass waits for sources. A new order expires it."""
    saving: asyncio.Lock = field(default_factory=asyncio.Lock)

    def conclude(self, basis: SavedAssignment, findings: Findings) -> None:
        """A repair stays in view until the next change, as the next check finds no drift."""
        stamp = Stamp() if basis.ending else basis.stamp
        drift = find(findings.conditions, DRIFTED)
        last = self.outcome and find(self.outcome.findings.conditions, DRIFTED)
        unchanged = self.outcome and self.outcome.stamp.desired == stamp.desired
        if unchanged and drift and last and (last.reason, drift.reason) == _QUIET_AFTER_REPAIR:
            conditions = tuple(last if c is drift else c for c in findings.conditions)
            findings = findings.model_copy(update={"conditions": conditions})
        self.outcome = Outcome(stamp, basis.revisions, findings)

    def unsettle(self, basis: SavedAssignment, ready: Condition) -> None:
        """Replace readiness, and keep the rest of what was last found."""
        last = self.outcome.findings if self.outcome else Findings()
        self.conclude(basis, with_ready(last, ready))

    def report(self) -> Report | None:
        """The last outcome, brought up to date with what the sources have said since."""
        findings = self.outcome.findings if self.outcome else Findings()
        if self.refusal:
            ready = Condition.not_ready(self.refusal.fault)
            return Report(self.key, self.refusal.stamp, with_ready(findings, ready))
        if self.outcome is None or self.saved is None:
            return None
        if self.outcome.revisions != self.saved.revisions:
            findings = with_ready(findings, Condition.progressing("Moving to a newer revision"))
        elif findings.ready.holds:
            faults = (poll.fault for use, poll in self.polls if self._follows(use))
            if fault := next(filter(None, faults), None):
                findings = with_ready(findings, Condition.not_ready(fault))
        facts = {
            "sources": self.sources() or None,
            "last_handled_reconcile_at": self.handled.requested_at,
            "last_handled_reset_at": self.handled.reset_at,
        }
        observed = findings.observed.model_copy(update=facts)
        update = {"observed": observed, "looked": self.looked}
        return Report(self.key, self.outcome.stamp, findings.model_copy(update=update))

    def sources(self) -> tuple[SourceStatus, ...]:
        revisions = self.saved.revisions if self.saved else {}
        return tuple(
            SourceStatus(
                kind=use.source.kind,
                name=use.source.name,
                namespace=use.source.namespace,
                revision=revision,
                newest=poll.newest if self._polls(use) and poll.newest != revision else None,
                selector=use.selector,
                pinned=bool(use.pin) or None,
                error=poll.fault.message if use.pin and poll.fault and self._polls(use) else None,
                dependencies=(self.saved and self.saved.dependencies_at(revision)) or None,
            )
            for use, poll in self.polls
            if (revision := use.pin or revisions.get(use.selector))
        )

    def _polls(self, use: SourceUse) -> bool:
        return bool(self.saved and is_polled(use, self.saved))

    def _follows(self, use: SourceUse) -> bool:
        return self._polls(use) and not use.pin


def is_polled(use: SourceUse, saved: SavedAssignment) -> bool:
    return not (saved.controls.suspend or use.source.parsed.suspend or saved.ending)


def with_ready(findings: Findings, ready: Condition) -> Findings:
    others = (c for c in findings.conditions if c.type not in (READY, STALLED))
    observed = findings.observed.model_copy(update={"next_retry": None})
    return Findings(conditions=(ready, *others), observed=observed)
