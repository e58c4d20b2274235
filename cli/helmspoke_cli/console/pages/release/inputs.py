"""What a release is made from: its sources, and the input that set each value."""

from collections.abc import Sequence
from dataclasses import dataclass

from helmspoke_core.api.kinds import Key, Ref
from helmspoke_core.api.status import MOST_ORIGIN_KEYS, SourceStatus, ValuesOrigin
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.fleet.sources import sources_used
from helmspoke_core.fleet.summaries import has_all_origins


@dataclass(frozen=True, slots=True)
class Origins:
    """The inputs of a release's values, each with the keys that it set. It has no value."""

    inputs: Sequence[ValuesOrigin]
    limit: int | None
    """How many keys status has room for, if inputs may set more."""


def sources_of(release: HubObject) -> list[tuple[Ref, SourceStatus | None]]:
    """Each source that the spec names, with what the agent has reported of it.

    One that was skipped, or has not been fetched yet, has no report.
    """
    stored = map(SourceStatus.model_validate, release.status.get("sources", ()))
    reported = {Ref(each.kind, Key(each.namespace, each.name)): each for each in stored}
    return [(ref, reported.get(ref)) for ref in sources_used(release)]


def origins_of(release: HubObject) -> Origins | None:
    """None for manifests, which take no values."""
    if "manifests" in release.spec:
        return None
    inputs = list(map(ValuesOrigin.model_validate, release.status.get("valuesOrigins", ())))
    return Origins(inputs, None if has_all_origins(release) else MOST_ORIGIN_KEYS)
