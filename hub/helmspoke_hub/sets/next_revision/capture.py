"""Captures what a set's next revision would contain if it were made now.

A set revision contains each source and input that the template names without a variable, or that
two members share. If a variable picks an input for a single member, no other cluster could try a
change first, so that child reads the live object. An input that was shared stays in the revision
while one member still reads it. Otherwise a change that was waiting would reach that member.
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
from helmspoke_hub.assignment.inputs import InputReader, no_such_source
from helmspoke_hub.set_revisions.model import (
    LIVE_SOURCE_FIELDS,
    Blueprint,
    CapturedInput,
    RevisionContents,
    SetRevision,
    SourcePin,
)
from helmspoke_hub.sets.rollout.child_state import ChildState
from helmspoke_hub.sets.template.render import Rendered
from helmspoke_hub.state.view import HubView

N = TypeVar("N", SourceKey, str)

_MOST_DEPENDENCIES, _LONGEST_DEPENDENCY = 200, 500


@dataclass(frozen=True, slots=True)
class RenderedMember:
    """A member whose release could be rendered."""

    wave: int
    rendered: Rendered
    child: ChildState
    active: bool
    """It is online, and not suspended."""
    confined: bool


@dataclass(frozen=True, slots=True)
class Capture:
    """The contents for a set revision, and what the members have reported about its sources."""

    contents: RevisionContents
    newer: dict[str, str]
    """The source revisions that are newer than their pins, by selector."""
    pollers: tuple[Key, ...]
    """For each shared source, the child whose reports decide whether it has a newer revision."""
    error: str | None
    """Why a poller can't tell whether there is a newer revision."""


def capture(
    view: HubView,
    set_key: Key,
    blueprint: Blueprint,
    members: Sequence[RenderedMember],
    earlier: Sequence[RevisionContents],
) -> Capture:
    """Read everything that the members share. Raises `Fault` if some of it can't be read.

    `members` are in the order of the rollout. `earlier` has the newest set revision first.
    """
    namespace = set_key.namespace
    last = earlier[0] if earlier else RevisionContents(blueprint=blueprint)
    specs = dict(_sources(view, set_key, members, last, earlier))
    pins, newer, pollers, error = {}, {}, [], None
    for name, sharers in _shared(members, lambda r: r.pin_targets, [c.pins for c in earlier]):
        target = sharers[0].rendered.pin_targets[name]
        if not (spec := specs.get(target.source)):
            continue
        selector = selector_of(target.source, spec, target.chart, target.version)
        carried = (contents.pins.get(name) for contents in earlier)
        pin = next(
            (p.revision for p in carried if p and p.selector == selector and p.revision), None
        )
        poller = _choose_poller(sharers, selector, pin)
        revision = _revision_to_pin(poller, sharers, selector, pin)
        pins[name] = SourcePin(source=target.source, selector=selector, revision=revision)
        if pin and revision and revision != pin:
            newer[selector] = revision
        if poller:
            pollers.append(poller.key)
            error = error or _error(poller, selector)
    contents = RevisionContents(
        blueprint=blueprint,
        sources={str(key): _spec_to_store(key, spec, namespace) for key, spec in specs.items()},
        inputs=dict(_inputs(view, set_key, members, last, earlier)),
        pins=pins,
    )
    return Capture(contents, newer, tuple(dict.fromkeys(pollers)), error)


def _shared(
    members: Sequence[RenderedMember],
    reads: Callable[[Rendered], Iterable[N]],
    earlier: Sequence[Container[str]],
) -> Iterator[tuple[N, list[RenderedMember]]]:
    """Each name that belongs in the set revision, with the members that read it."""
    readers: dict[N, list[RenderedMember]] = defaultdict(list)
    for member in members:
        for name in reads(member.rendered):
            readers[name].append(member)
    for name, sharers in readers.items():
        was_shared = any(str(name) in names for names in earlier)
        if was_shared or len(sharers) > 1 or name in sharers[0].rendered.common:
            yield name, sharers


def _sources(
    view: HubView,
    set_key: Key,
    members: Sequence[RenderedMember],
    last: RevisionContents,
    earlier: Sequence[RevisionContents],
) -> Iterator[tuple[SourceKey, Json | None]]:
    for key, sharers in _shared(members, lambda r: r.sources, [c.sources for c in earlier]):
        try:
            spec = _reader(view, set_key, sharers).source(key)
            if spec is None and not sharers[0].rendered.sources[key]:
                raise no_such_source(view, key, set_key.namespace)
            yield key, spec.as_set() if spec else None
        except Fault:
            # If only some members need it and they never had it, only those members fail.
            if key in sharers[0].rendered.common or str(key) in last.sources:
                raise


def _spec_to_store(key: SourceKey, spec: Json | None, namespace: str) -> Json | None:
    if spec is None:
        return None
    if key.key.namespace != namespace:
        # Its owner decides its address and its credentials. The set still pins its revision.
        return {}
    return {name: value for name, value in spec.items() if name not in LIVE_SOURCE_FIELDS}


def _inputs(
    view: HubView,
    set_key: Key,
    members: Sequence[RenderedMember],
    last: RevisionContents,
    earlier: Sequence[RevisionContents],
) -> Iterator[tuple[str, CapturedInput]]:
    for name, sharers in _shared(members, lambda r: r.inputs, [c.inputs for c in earlier]):
        reader = _reader(view, set_key, sharers)
        try:
            found = reader.input(sharers[0].rendered.inputs[name])
            yield name, CapturedInput(input=found, producers=(*reader.producers,))
        except Fault:
            if name in sharers[0].rendered.common or name in last.inputs:
                raise


def _reader(view: HubView, set_key: Key, members: Sequence[RenderedMember]) -> InputReader:
    confined = any(member.confined for member in members)
    return InputReader(view, set_key.namespace, confined=confined, own_set=set_key)


def with_chart_dependencies(
    contents: RevisionContents, members: Sequence[RenderedMember], earlier: Sequence[SetRevision]
) -> RevisionContents:
    """Add the versions of the chart's dependencies. The first cluster to choose one decides."""
    same = {each.id: each.contents for each in earlier if contents.continues(each.contents)}
    choices: list[Mapping[str, str]] = [each.dependencies for each in same.values()]
    choices += [
        member.child.chart_dependencies for member in members if member.child.revision in same
    ]
    chosen: dict[str, str] = {}
    for name, version in (item for choice in choices for item in choice.items()):
        if len(chosen) < _MOST_DEPENDENCIES and len(name) + len(version) <= _LONGEST_DEPENDENCY:
            chosen.setdefault(name, version)
    return contents.copy_with(dependencies=chosen)


def _choose_poller(
    sharers: Sequence[RenderedMember], selector: str, pin: str | None
) -> ChildState | None:
    """Choose one child to report on a source. Two that disagree would move the pin endlessly."""
    first = [member.child for member in sharers if member.active and member.wave == sharers[0].wave]
    first = [child for child in first if not _error(child, selector)] or first
    pinned = (child for child in first if pin and _has_pin(child, pin))
    return next(pinned, None) or next((child for child in first if child.sources), None)


def _has_pin(child: ChildState, pin: str) -> bool:
    pins = getattr(child.release and child.release.parsed, "pins", ())
    return any(each.revision == pin for each in pins)


def _revision_to_pin(
    poller: ChildState | None, sharers: Sequence[RenderedMember], selector: str, pin: str | None
) -> str | None:
    reports = filter(None, (_report(member.child, selector) for member in sharers))
    if pin is None:
        return next((report.newest or report.revision for report in reports), None)
    polled = poller and _report(poller, selector)
    if not polled or not polled.newest or polled.error:
        return pin
    if polled.revision != pin and any(report.revision == pin for report in reports):
        return pin  # The poller has been offline, and may know less than the others do.
    return polled.newest


def _error(child: ChildState, selector: str) -> str | None:
    report = _report(child, selector)
    return report.error if report else None


def _report(child: ChildState, selector: str) -> SourceStatus | None:
    return next((source for source in child.sources if source.selector == selector), None)
