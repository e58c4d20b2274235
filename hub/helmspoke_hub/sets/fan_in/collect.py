"""Decides what a set's output maps should contain now. It only reads the view."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from helmspoke_core.api.kinds import HELM_RELEASE_SET, SECRET, Key, Ref
from helmspoke_core.api.references import fan_ins_in
from helmspoke_hub import access
from helmspoke_hub.assignment import output_maps
from helmspoke_hub.assignment.output_copies import copy_ref, producer_of
from helmspoke_hub.assignment.output_maps import MAX_BYTES, OutputMap, OutputMaps
from helmspoke_hub.gate.fan_in import fan_ins_of_template
from helmspoke_hub.sets.template.selection import members_of
from helmspoke_hub.state.objects import ReleaseSet, child_key, parent_of
from helmspoke_hub.state.tracker import Derived
from helmspoke_hub.state.view import HubView

_Reader = tuple[str, list[str]]
"""A reader's namespace, and the outputs that it reads."""
_TEMPLATE_READERS = Derived[None, Mapping[Ref, list[_Reader]]]("templates that read each set")


@dataclass(frozen=True, slots=True)
class Collection:
    """The maps that are stored for a set, and those that should be."""

    stored: OutputMaps
    wanted: OutputMaps

    @property
    def urgent(self) -> bool:
        """Whether a reader is waiting for its first map."""
        return not self.wanted.keys() <= self.stored.keys()


def collect(view: HubView, parent: ReleaseSet) -> Collection:
    """Raises `Fault` if the set or a copy can't be read, and `NotLoaded` if one is not cached.

    A map is begun for its first reader. It outlasts its readers, which a restore may bring later.
    """
    view.subscribe_to(parent)
    stored, declared = output_maps.load(view, parent.key), output_maps.declared_outputs(parent)
    needed = stored.keys() | _outputs_read(view, parent) if declared else set()
    last = {name: stored.get(name, OutputMap()) for name in declared if name in needed}
    wanted = {name: _map_of(view, parent, name, each) for name, each in last.items()}
    for name in sorted(wanted, key=lambda name: _size(last[name]) - _size(wanted[name])):
        if sum(map(_size, wanted.values())) > MAX_BYTES:
            error = f"the set's maps exceed {MAX_BYTES >> 10} KiB together: export less"
            wanted[name] = last[name].copy_with(error=error)
    return Collection(stored, wanted)


def _size(found: OutputMap) -> int:
    return len(found.model_dump_json(include={"clusters"}).encode())


def _outputs_read(view: HubView, parent: ReleaseSet) -> set[str]:
    ref = Ref(HELM_RELEASE_SET.name, parent.key)
    # A set that reads this one has no child until it has the map, so its template counts too.
    readers = list(view.cached(_TEMPLATE_READERS, None, lambda: _templates(view)).get(ref, ()))
    for release in view.referrers(ref):
        read = fan_ins_in(release.spec.values_from, release.key.namespace)
        readers.append((release.key.namespace, read.get(ref, [])))
    allowed = (names for namespace, names in readers if access.may_read(parent.meta, namespace))
    return {name for names in allowed for name in names}


def _templates(view: HubView) -> Mapping[Ref, list[_Reader]]:
    readers = defaultdict(list)
    for each in view.all(HELM_RELEASE_SET):
        for ref, names in fan_ins_of_template(each).items():
            readers[ref].append((each.key.namespace, names))
    return readers


def _map_of(view: HubView, parent: ReleaseSet, output: str, last: OutputMap) -> OutputMap:
    """A member without a copy keeps its last values. If it never had any, it is left out."""
    clusters, secret = {}, False
    for cluster in sorted(member.name for member in members_of(view, parent)):
        if copy := _copy_of(view, parent.key, cluster, output):
            data, is_secret = copy
            try:
                clusters[cluster] = {key: data[key].decode() for key in sorted(data)}
            except UnicodeDecodeError:
                error = (
                    f"cluster {cluster} exports a key that is not UTF-8 text: store it as base64"
                )
                return last.copy_with(error=error)
            secret |= is_secret
        elif cluster in last.clusters:
            clusters[cluster] = last.clusters[cluster]
            secret |= last.secret
    return OutputMap(clusters=clusters, secret=secret)


def _copy_of(
    view: HubView, set_key: Key, cluster: str, output: str
) -> tuple[Mapping[str, bytes], bool] | None:
    """The data of a child's copy, if it has one, and whether that is a Secret."""
    child = view.release(child_key(set_key, cluster))
    if child is None or parent_of(child) != set_key or isinstance(child.parsed, str):
        return None
    for ref in (copy_ref(child.key, p) for p in child.parsed.produces if p.name == output):
        if (found := view.data(ref)) and producer_of(found.meta) == child.key:
            return found.data, ref.kind == SECRET
    return None
