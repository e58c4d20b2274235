"""What a release depends on, what depends on it, and who reads each of its outputs."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from helmspoke_cli.console.fleet.glance import RANKS, tally
from helmspoke_cli.console.fleet.tones import Tone, tone_of
from helmspoke_cli.console.fleet.view import View
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import HELM_RELEASE, Ref
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.reasons import ClientReason

_OUTPUT_TONES = {"Synced": Tone.READY, "Pending": Tone.WAITING, "Conflict": Tone.FAILED}


@dataclass(frozen=True, slots=True)
class Relative:
    """A dependency, a dependent, or those children of one set that are dependents."""

    ref: Ref
    item: HubObject | None
    """None for the children of a set."""
    tones: Mapping[Tone, int]
    outputs: Sequence[str]
    """The outputs that the one reads from the other."""

    @property
    def exists(self) -> bool:
        """Whether it may exist, and so has a page."""
        return self.item is None or self.item.ready.reason != ClientReason.NOT_FOUND


@dataclass(frozen=True, slots=True)
class Output:
    """One output. Its data is never read."""

    status: Json
    """Its entry in status. That is not validated, as a newer hub may know more states."""
    tone: Tone
    readers: Sequence[Ref]


@dataclass(frozen=True, slots=True)
class Relations:
    """A release's neighbours in the graph. The worst come first."""

    dependencies: Sequence[Relative]
    dependents: Sequence[Relative]
    """With those that depend on its whole set."""
    outputs: Sequence[Output]


async def relations_of(view: View, release: HubObject) -> Relations:
    async def index() -> Mapping[Ref, Sequence[HubObject]]:
        return _by_dependency(view.objects(HELM_RELEASE))

    dependents = _dependents(release, await view.remembered("dependents", index))
    dependencies = [_relative(view.get(ref), read) for ref, read in release.dependencies.items()]
    outputs = [
        Output(
            each,
            _OUTPUT_TONES.get(each["state"], Tone.UNKNOWN),
            [dependent.ref for dependent in dependents if each["name"] in dependent.outputs],
        )
        for each in release.status.get("outputs", ())
    ]
    return Relations(_worst_first(dependencies), _worst_first(dependents), outputs)


def _by_dependency(releases: Iterable[HubObject]) -> Mapping[Ref, Sequence[HubObject]]:
    found = defaultdict(list)
    for release in releases:
        for ref in release.dependencies:
            found[ref].append(release)
    return dict(found)


def _dependents(
    release: HubObject, by_dependency: Mapping[Ref, Sequence[HubObject]]
) -> list[Relative]:
    """Several children of one set become one relative, as a set may have a thousand."""
    named = [release.ref, *([release.parent] if release.parent and not release.orphaned else [])]
    groups: dict[Ref, dict[Ref, HubObject]] = defaultdict(dict)
    outputs: dict[Ref, dict[str, None]] = defaultdict(dict)
    for ref in named:
        for dependent in by_dependency.get(ref, ()):
            group = dependent.parent or dependent.ref
            groups[group][dependent.ref] = dependent
            outputs[group] |= dict.fromkeys(dependent.dependencies[ref])
    return [
        Relative(ref, None, tally(map(tone_of, members.values())), list(outputs[ref]))
        if len(members) > 1
        else _relative(next(iter(members.values())), list(outputs[ref]))
        for ref, members in groups.items()
    ]


def _relative(item: HubObject, outputs: Sequence[str]) -> Relative:
    return Relative(item.ref, item, {tone_of(item): 1}, outputs)


def _worst_first(relatives: Iterable[Relative]) -> list[Relative]:
    return sorted(relatives, key=lambda each: min(RANKS[tone] for tone in each.tones))
