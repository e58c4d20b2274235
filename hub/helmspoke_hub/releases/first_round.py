"""Which releases a hub that has just started must look at first. It only reads."""

from collections.abc import Iterable

from helmspoke_core.api.kinds import Key
from helmspoke_core.api.status import READY
from helmspoke_core.faults import Reason
from helmspoke_hub.state.objects import Release
from helmspoke_hub.state.packed import outline_of

_NEWEST = 200
"""So many of the latest changes come first in any case. They may be annotations, which no status
shows, that were made while no hub led."""


def can_wait(releases: Iterable[Release]) -> list[Key]:
    """The releases that seem to need nothing, with the one that changed last at the front."""
    by_age = sorted(releases, key=lambda release: -int(release.meta.resource_version))
    return [release.key for release in by_age[_NEWEST:] if _is_at_rest(release)]


def _is_at_rest(release: Release) -> bool:
    status = outline_of(release)
    if release.meta.deleting or status.get("observedGeneration") != release.meta.generation:
        return False
    reasons = (each["reason"] for each in status.get("conditions", ()) if each["type"] == READY)
    return next(reasons, Reason.PROGRESSING) != Reason.PROGRESSING
