"""Reads what a set's newest revision would hold now.

It holds each source and input that the template names outright, or that two clusters share. One
that a variable picks for a single cluster has no canary to go to, so that child reads it live.
What was shared stays held for its last reader, or a change that was held back would reach it.
"""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import Key
from helmspoke_core.api.release import SourceKey
from helmspoke_core.api.status import SourceStatus
from helmspoke_core.assignment import selector_of
from helmspoke_core.faults import Fault
from helmspoke_hub.assignment.inputs import Reader, no_such_source
from helmspoke_hub.set_revisions.model import (
    LIVE_SOURCE_FIELDS,
    Blueprint,
    Contents,
    HeldInput,
    Pinned,
    Revision,
)
from helmspoke_hub.sets.rollout.child_state import Child
from helmspoke_hub.sets.template.render import Rendered
from helmspoke_hub.state.cache import World

N = TypeVar("N", SourceKey, str)

_MOST_DEPENDENCIES, _LONGEST_DEPENDENCY = 200, 500


@dataclass(frozen=True, slots=True)
class User:
    """A cluster for which the blueprint makes a release."""

    wave: int
    rendered: Rendered
    child: Child
    present: bool
    confined: bool


@dataclass(frozen=True, slots=True)
class Capture:
    contents: Contents
    newer: dict[str, str]
    """The pins that have moved, by selector."""
    scouts: tuple[Key, ...]
    error: str | None
    """Why a scout can't tell whether there is a newer revision."""


def capture(
    world: World,
    namespace: str,
    blueprint: Blueprint,
    users: Sequence[User],
    earlier: Sequence[Contents],
) -> Capture:
    """`users` are in the order of the rollout; `earlier` has the newest first.

    Raises `Fault` if something that the clusters share can't be read.
    """
    last = earlier[0] if earlier else Contents(blueprint=blueprint)
    specs = dict(_sources(world, namespace, users, last, earlier))
    pins, newer, scouts, error = {}, {}, [], None
    for name, sharers in _shared(users, lambda r: r.uses, [c.pins for c in earlier]):
        use = sharers[0].rendered.uses[name]
        if not (spec := specs.get(use.source)):
            continue
        selector = selector_of(use.source, spec, use.chart, use.version)
        carried = (contents.pins.get(name) for contents in earlier)
        pin = next(
            (p.revision for p in carried if p and p.selector == selector and p.revision), None
        )
        scout = _scout(sharers, selector, pin)
        revision = _newest(scout, sharers, selector, pin)
        pins[name] = Pinned(source=use.source, selector=selector, revision=revision)
        if pin and revision and revision != pin:
            newer[selector] = revision
        if scout:
            scouts.append(scout.key)
            error = error or _error(scout, selector)
    contents = Contents(
        blueprint=blueprint,
        sources={str(key): _to_hold(key, spec, namespace) for key, spec in specs.items()},
        inputs=dict(_inputs(world, namespace, users, last, earlier)),
        pins=pins,
    )
    return Capture(contents, newer, tuple(dict.fromkeys(scouts)), error)


def _shared(
    users: Sequence[User], reads: Callable[[Rendered], Iterable[N]], held: Sequence[Container[str]]
) -> Iterator[tuple[N, list[User]]]:
    readers: dict[N, list[User]] = defaultdict(list)
    for user in users:
        for name in reads(user.rendered):
            readers[name].append(user)
    for name, sharers in readers.items():
        was_shared = any(str(name) in names for names in held)
        if was_shared or len(sharers) > 1 or name in sharers[0].rendered.common:
            yield name, sharers


def _sources(
    world: World, namespace: str, users: Sequence[User], last: Contents, earlier: Sequence[Contents]
) -> Iterator[tuple[SourceKey, Json | None]]:
    for key, sharers in _shared(users, lambda r: r.sources, [c.sources for c in earlier]):
        try:
            spec = _reader(world, namespace, sharers).source(key)
            if spec is None and not sharers[0].rendered.sources[key]:
                raise no_such_source(key, namespace)
            yield key, spec.as_set() if spec else None
        except Fault:  # A group of clusters that never had it fails by itself.
            if key in sharers[0].rendered.common or str(key) in last.sources:
                raise


def _to_hold(key: SourceKey, spec: Json | None, namespace: str) -> Json | None:
    if spec is None:
        return None
    if key.key.namespace != namespace:
        return {}  # Its owner says where it is and which credentials go there. The pin still holds.
    return {name: value for name, value in spec.items() if name not in LIVE_SOURCE_FIELDS}


def _inputs(
    world: World, namespace: str, users: Sequence[User], last: Contents, earlier: Sequence[Contents]
) -> Iterator[tuple[str, HeldInput]]:
    for name, sharers in _shared(users, lambda r: r.inputs, [c.inputs for c in earlier]):
        reader = _reader(world, namespace, sharers)
        try:
            found = reader.input(sharers[0].rendered.inputs[name])
            yield name, HeldInput(input=found, producers=(*reader.producers,))
        except Fault:
            if name in sharers[0].rendered.common or name in last.inputs:
                raise


def _reader(world: World, namespace: str, users: Sequence[User]) -> Reader:
    return Reader(world, namespace, confined=any(user.confined for user in users))


def with_dependencies(
    contents: Contents, users: Sequence[User], earlier: Sequence[Revision]
) -> Contents:
    """With the versions of the chart's dependencies. The first cluster to choose one decides."""
    same = {each.id: each.contents for each in earlier if contents.continues(each.contents)}
    choices: list[Mapping[str, str]] = [each.dependencies for each in same.values()]
    choices += [user.child.dependencies for user in users if user.child.revision in same]
    chosen: dict[str, str] = {}
    for name, version in (item for choice in choices for item in choice.items()):
        if len(chosen) < _MOST_DEPENDENCIES and len(name) + len(version) <= _LONGEST_DEPENDENCY:
            chosen.setdefault(name, version)
    return contents.model_copy(update={"dependencies": chosen})


def _scout(sharers: Sequence[User], selector: str, pin: str | None) -> Child | None:
    """One cluster speaks for a source, so that two that disagree can't pull the set to and fro."""
    first = [user.child for user in sharers if user.present and user.wave == sharers[0].wave]
    first = [child for child in first if not _error(child, selector)] or first
    pinned = (child for child in first if pin and _has_pin(child, pin))
    return next(pinned, None) or next((child for child in first if child.sources), None)


def _has_pin(child: Child, pin: str) -> bool:
    pins = getattr(child.release and child.release.parsed, "pins", ())
    return any(each.revision == pin for each in pins)


def _newest(
    scout: Child | None, sharers: Sequence[User], selector: str, pin: str | None
) -> str | None:
    reports = filter(None, (_report(user.child, selector) for user in sharers))
    if pin is None:
        return next((report.newest or report.revision for report in reports), None)
    said = scout and _report(scout, selector)
    if not said or not said.newest or said.error:
        return pin
    if said.revision != pin and any(report.revision == pin for report in reports):
        return pin  # The scout has been away, and may know less than the fleet does.
    return said.newest


def _error(child: Child, selector: str) -> str | None:
    report = _report(child, selector)
    return report.error if report else None


def _report(child: Child, selector: str) -> SourceStatus | None:
    return next((source for source in child.sources if source.selector == selector), None)
