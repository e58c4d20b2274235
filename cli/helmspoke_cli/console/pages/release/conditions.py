"""A release's conditions, each with the tone that says whether it is good."""

from typing import NamedTuple

from helmspoke_cli.console.fleet.tones import Tone, tone_of
from helmspoke_cli.operate.views.facts import WARNINGS
from helmspoke_core.api import status
from helmspoke_core.api.status import Condition
from helmspoke_core.faults import Reason
from helmspoke_core.fleet.health import why_unreported
from helmspoke_core.fleet.objects import HubObject

_TONES = {
    # The tone if a condition is true, and if it is false.
    status.HEALTHY: (Tone.READY, Tone.DEGRADED),
    status.RELEASED: (Tone.READY, Tone.FAILED),
    status.TEST_SUCCESS: (Tone.READY, Tone.FAILED),
    status.STALLED: (Tone.FAILED, Tone.READY),
    status.REMEDIATED: (Tone.DEGRADED, Tone.FAILED),
    status.RECONCILING: (Tone.PROGRESSING, Tone.READY),
    **dict.fromkeys(WARNINGS, (Tone.DEGRADED, Tone.READY)),
}
_ORDER = {type_: index for index, type_ in enumerate((status.READY, *_TONES))}


class Shown(NamedTuple):
    """A condition, and its tone."""

    condition: Condition
    tone: Tone
    is_current: bool
    """It describes the spec as it is now."""


class Health(NamedTuple):
    """The health of a release's workloads, in words."""

    tone: Tone
    words: str
    message: str


def conditions_of(release: HubObject) -> list[Shown]:
    """Always in the same order, with `Ready` first."""
    stored = map(Condition.model_validate, release.status.get("conditions", ()))
    ordered = sorted(stored, key=lambda each: _ORDER.get(each.type, len(_ORDER)))
    return [_shown(release, each) for each in ordered]


def health_of(release: HubObject) -> Health | None:
    """None if there is nothing to judge yet."""
    if release.health_disabled:
        return Health(Tone.UNKNOWN, "Health is not checked", "Its spec has health.disabled.")
    if (health := release.health) is None:
        cause = why_unreported(release)
        return (
            Health(Tone.UNKNOWN, "Health unknown", cause[0].upper() + cause[1:]) if cause else None
        )
    if health.status == "Unknown":
        is_settling = health.reason == Reason.PROGRESSING
        tone, words = (
            (Tone.PROGRESSING, "Settling") if is_settling else (Tone.UNKNOWN, "Health unknown")
        )
        return Health(tone, words, health.message)
    if health.holds:
        return Health(Tone.READY, "Healthy", health.message)
    return Health(Tone.DEGRADED, "Degraded", "")  # The `why` chain has the message.


def _shown(release: HubObject, condition: Condition) -> Shown:
    is_current = release.condition(condition.type) is not None
    if not is_current:
        tone = Tone.UNKNOWN
    elif condition.type == status.READY:
        tone = Tone.READY if condition.holds else tone_of(release)
    elif condition.type in _TONES and condition.status != "Unknown":
        tone = _TONES[condition.type][not condition.holds]
    else:
        tone = Tone.UNKNOWN
    return Shown(condition, tone, is_current)
