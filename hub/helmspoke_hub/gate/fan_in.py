"""The links from readers to the sets whose outputs they read.

They are no dependencies for the gate: one failed or offline member must not keep the others' values
from a reader, and a set may read itself. They count only while a map is empty, and for deletion.
"""

from collections.abc import Iterable, Iterator

from helmspoke_core.api.kinds import HELM_RELEASE_SET, Ref
from helmspoke_core.api.references import Dependencies, dependencies_in, fan_ins_in
from helmspoke_core.api.release import Dependency, ValuesFrom
from helmspoke_hub import access
from helmspoke_hub.assignment import output_maps
from helmspoke_hub.gate.dependencies import Ancestry, trace
from helmspoke_hub.state.objects import ReleaseSet
from helmspoke_hub.state.view import HubView


def fan_ins_of_template(parent: ReleaseSet) -> Dependencies:
    """The sets that a template reads. A name with a variable matches no set."""
    if isinstance(parent.parsed, str):
        return {}
    entries = parent.parsed.template.spec.get("valuesFrom", ())
    return fan_ins_in((ValuesFrom.model_construct(**e) for e in entries), parent.key.namespace)


def cycle_through(view: HubView, reader: Ref, awaited: Ref) -> tuple[Ref, ...]:
    """The cycle, if the set that `reader` waits for is itself waiting for `reader`."""
    if awaited in (own := (reader, *_parent(view, reader))):
        return ()

    def edges(ref: Ref) -> Iterable[Ref]:
        if ref == reader:
            return [awaited]
        return [reader if each in own else each for each in _links(view, ref, only_awaited=True)]

    return trace(reader, edges).cycle


def upstream_of(view: HubView, start: Ref) -> Ancestry[Ref]:
    """Everything that `start` depends on or reads, directly or not."""
    return trace(start, lambda ref: _links(view, ref, only_awaited=False))


def _parent(view: HubView, ref: Ref) -> list[Ref]:
    return [Ref(HELM_RELEASE_SET.name, key)] if (key := view.set_of(ref)) else []


def _links(view: HubView, ref: Ref, *, only_awaited: bool) -> Iterator[Ref]:
    found, namespace = view.get(*ref), ref.key.namespace
    if found is None or isinstance(found.parsed, str):
        return
    if ref.kind == HELM_RELEASE_SET.name:
        template = found.parsed.template.spec
        named = [Dependency.model_construct(**entry) for entry in template.get("dependsOn", ())]
        entries = [ValuesFrom.model_construct(**entry) for entry in template.get("valuesFrom", ())]
        yield from view.sets.dependencies(ref.key)
    else:
        named, entries = found.parsed.depends_on, found.parsed.values_from
    yield from dependencies_in(named, entries, namespace)
    own = (ref, *_parent(view, ref))
    required = (entry for entry in entries if not (only_awaited and entry.optional))
    for read, outputs in fan_ins_in(required, namespace).items():
        if read not in own and not (only_awaited and _has_values(view, read, outputs, namespace)):
            yield read


def _has_values(view: HubView, ref: Ref, outputs: list[str], reader: str) -> bool:
    parent = view.release_set(ref.key)
    if parent is None or not access.may_read(parent.meta, reader):
        return False
    maps = output_maps.load(view, ref.key)
    return all(name in maps and maps[name].clusters for name in outputs)
