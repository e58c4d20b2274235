"""A release's Helm revisions, and which of them a rollback can go to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from helmspoke_cli.console.fleet.tones import Tone
from helmspoke_cli.revisions.rollback_choice import destination_of
from helmspoke_core.api.status import MOST_SNAPSHOTS, Snapshot
from helmspoke_core.faults import UserError
from helmspoke_core.fleet.objects import HubObject

_TONES = {"deployed": Tone.READY, "failed": Tone.FAILED, "superseded": None, "uninstalled": None}
"""By Helm's status. Any other one is of an action that is under way."""
_TEST_TONES = {"Failed": Tone.FAILED, "Running": Tone.PROGRESSING, "Succeeded": Tone.READY}


class Tests(NamedTuple):
    """The test hooks of one revision that are in the same phase."""

    tone: Tone
    phase: str
    names: Sequence[str]


@dataclass(frozen=True, slots=True)
class Revision:
    """One row of the history."""

    helm: Snapshot
    tone: Tone | None
    """None: it is over, and needs no attention."""
    tests: Sequence[Tests]
    can_return: bool


def history_of(release: HubObject) -> list[Revision]:
    """The newest first."""
    stored = release.status.get("history", ())[:MOST_SNAPSHOTS]
    return [
        Revision(
            helm,
            _TONES.get(helm.status, Tone.PROGRESSING),
            _tests(helm),
            can_return=(index > 0 and _is_destination(release, helm)),
        )
        for index, helm in enumerate(map(Snapshot.model_validate, stored))
    ]


def _is_destination(release: HubObject, helm: Snapshot) -> bool:
    try:
        destination_of(release, str(helm.version))
    except UserError:
        return False
    return True


def _tests(helm: Snapshot) -> list[Tests]:
    hooks = sorted((helm.test_hooks or {}).items())
    return [
        Tests(tone, phase.lower(), names)
        for phase, tone in _TEST_TONES.items()
        if (names := [name for name, run in hooks if run.phase == phase])
    ]
