"""Says how one set revision differs from another. It names values, and never quotes them."""

from collections.abc import Iterator, Mapping
from typing import Any

from helmspoke_core.api.names import FORCE_AT
from helmspoke_core.fleet.history import short_revision
from helmspoke_core.planning import shortened
from helmspoke_hub.set_revisions.model import RevisionContents

_MOST, _LONGEST, _DEEPEST = 8, 120, 4
_ABSENT = object()


def changes_between(old: RevisionContents, new: RevisionContents) -> tuple[str, ...]:
    """Short phrases, such as `values.image.tag`. The last may count those that are left out."""
    found = [shortened(change, _LONGEST) for change in dict.fromkeys(_changes(old, new))]
    if len(found) > _MOST:
        found[_MOST - 1 :] = [f"{len(found) - _MOST + 1} more"]
    return tuple(found)


def _changes(old: RevisionContents, new: RevisionContents) -> Iterator[str]:
    for name, pin in new.pins.items():
        before = old.pins.get(name)
        if before and before.revision and pin.revision and before.revision != pin.revision:
            moved = " -> ".join(map(short_revision, (before.revision, pin.revision)))
            yield f"{pin.source}: {moved}"
    was, now = old.blueprint, new.blueprint
    yield from _paths(was.template.spec, now.template.spec, ())
    for path in _paths(was.template.metadata.as_json(), now.template.metadata.as_json(), ()):
        yield "a forced upgrade" if path.endswith(FORCE_AT) else f"metadata.{path}"
    if was.overrides != now.overrides:
        yield "overrides"
    yield from (name for name, spec in new.sources.items() if old.sources.get(name, spec) != spec)
    for name, each in new.inputs.items():
        if old.inputs.get(name, each) != each:
            yield each.input.where
    for name, version in new.dependencies.items():
        if (earlier := old.dependencies.get(name, version)) != version:
            yield f"dependency {name}: {earlier} -> {version}"


def _paths(old: Any, new: Any, path: tuple[str, ...]) -> Iterator[str]:
    if old == new:
        return
    before: Any = {} if old is _ABSENT else old
    after: Any = {} if new is _ABSENT else new
    both_maps = isinstance(before, Mapping) and isinstance(after, Mapping)
    if not both_maps or before == after or len(path) == _DEEPEST:
        yield ".".join(path)
        return
    for key in sorted({*before, *after}):
        yield from _paths(before.get(key, _ABSENT), after.get(key, _ABSENT), (*path, key))
