"""What lists need of every object in order to filter and sort, worked out once for each version."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from helmspoke_cli.console.fleet.per_object import per_object
from helmspoke_cli.console.fleet.tones import Tone, tone_of
from helmspoke_cli.operate.views.formatting import flags
from helmspoke_core.api.kinds import SOURCE_KINDS, Ref
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.fleet.sources import Use, address_without_login, followed_ref, sources_used
from helmspoke_core.fleet.versions import chart_of, running_version

RANKS = {tone: rank for rank, tone in enumerate(Tone)}
"""0 is the worst."""
_SEARCHED_OF_MESSAGE = 300


class Glance(NamedTuple):
    """An object at a glance."""

    tone: Tone
    rank: int
    cluster: str
    version: str
    set_revision: str | None


@per_object
def glance_at(item: HubObject) -> Glance:
    tone = tone_of(item)
    revision = item.spec.get("setRevision")
    return Glance(tone, RANKS[tone], item.cluster, running_version(item), revision)


@per_object
def text_of(item: HubObject) -> str:
    """All that a search looks in, casefolded. It has nothing that a page may not show."""
    words = [str(item.meta.key), *flags(item)]
    if item.kind.name in SOURCE_KINDS:
        words += [item.kind.name, address_without_login(item), followed_ref(item)]
        return " ".join(words).casefold()
    words += [item.cluster, item.state, glance_at(item).tone, glance_at(item).version]
    words.append(item.status.get("wave", ""))
    if chart := chart_of(item) if item.cluster else None:
        words.append(chart.name)
    for agent in item.status.get("agents", ()):
        words += [agent.get("version", ""), agent.get("kubernetesVersion", "")]
    if not item.kind.namespaced:
        words += item.meta.labels.values()
    if not item.cause.holds:
        words.append(item.cause.message[:_SEARCHED_OF_MESSAGE])
    return " ".join(words).casefold()


@per_object
def uses_of(item: HubObject) -> Mapping[Ref, Use]:
    return sources_used(item)


def tally(tones: Iterable[Tone]) -> dict[Tone, int]:
    """How often each tone occurs, the worst first."""
    counts = Counter(tones)
    return {tone: counts[tone] for tone in sorted(counts, key=RANKS.__getitem__)}


def gravity(counts: Mapping[Tone, int]) -> tuple[int, int]:
    """A key that sorts tallies: the worst tone first, and then the one that has most of it."""
    worst = next(iter(counts), Tone.READY)
    return RANKS[worst], 0 if worst is Tone.READY else -counts[worst]
