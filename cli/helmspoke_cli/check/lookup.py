"""Finds the object that a release names, or explains why it is not in the files."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from helmspoke_cli.check.inventory import Inventory
from helmspoke_cli.check.releases import ANY_CLUSTER, VARIABLE, Release
from helmspoke_cli.check.sets import CheckedSet
from helmspoke_core.api import names
from helmspoke_core.api.kinds import (
    DATA_KINDS,
    HELM_RELEASE,
    HELM_RELEASE_SET,
    SOURCE_KINDS,
    Key,
    Ref,
)
from helmspoke_core.spelling import CLOSE, nearest

_RELEASE, _SET = HELM_RELEASE.name, HELM_RELEASE_SET.name
_FAMILIES = ((_RELEASE, _SET), tuple(SOURCE_KINDS), tuple(DATA_KINDS))
"""Kinds that are taken for each other."""
_MOST_SEARCHES = 100
"""How many missing names get a suggestion. Each search compares with every name of its kind."""


@dataclass(frozen=True, slots=True)
class Absence:
    """Why an object is not there."""

    message: str
    has_likely_cause: bool
    """A similar object exists, so the reference is probably a mistake even if it is optional."""
    certain: bool = True


class Lookup:
    """The objects that the hub would have: those in the files, children, and output copies."""

    def __init__(
        self, inventory: Inventory, releases: Iterable[Release], sets: Iterable[CheckedSet]
    ) -> None:
        self.inventory = inventory
        self.sets = {each.entry.ref: each for each in sets}
        self.releases = {release.ref: release for release in reversed(list(releases))}
        copies = [r.copy_of(output) for r in self.releases.values() for output in r.produces]
        self._names: dict[tuple[str, str], set[str]] = {}
        self._namespaces: dict[tuple[str, str], list[str]] = {}
        for kind, key in dict.fromkeys([*inventory.entries, *self.releases, *copies]):
            self._names.setdefault((kind, key.namespace), set()).add(key.name)
            self._namespaces.setdefault((kind, key.name), []).append(key.namespace)
        self._searches = 0
        self.absence = cache(self._absence)
        """Why an object is missing. None if it exists, or if that can't be judged."""

    def release(self, ref: Ref, reader: Release) -> Release | None:
        """The release that `ref` names. A generic child stands for each child of its set."""
        if ref in self.releases or ref in self.inventory.entries or ref.kind != _RELEASE:
            return self.releases.get(ref)
        parent = self.sets.get(self._set_by_prefix(ref) or ref)
        if parent is None or self.inventory.partial or self.inventory.knows_clusters:
            return None
        if parent.entry is reader.entry or VARIABLE in ref.key.name:
            return None  # Which child it is, and so whether it is the reader, is not known.
        return next((child for child in parent.children if child.cluster == ANY_CLUSTER), None)

    def _set_by_prefix(self, ref: Ref) -> Ref | None:
        """The set whose children have names like this. Of `db` and `db-eu`, the longer."""
        namespace, name = ref.key
        sets = [each for each in self._named(_SET, namespace) if name.startswith(f"{each}-")]
        return Ref(_SET, Key(namespace, max(sets, key=len))) if sets else None

    def _named(self, kind: str, namespace: str) -> set[str]:
        return self._names.get((kind, namespace), set())

    def _absence(self, ref: Ref) -> Absence | None:
        namespace, name = ref.key
        known = self._named(ref.kind, namespace)
        if name in known or VARIABLE in namespace:
            return None
        if ref.kind == _RELEASE and self._set_by_prefix(ref):
            return self._as_child(ref)
        return None if any(_may_be(name, each) for each in known) else self._explained(ref)

    def _as_child(self, ref: Ref) -> Absence | None:
        """For a name that begins like those of a set's children, and is none that was made."""
        parent = self.sets.get(self._set_by_prefix(ref) or ref)
        if parent is None or VARIABLE in ref.key.name:
            return None
        set_name = parent.entry.ref.key.name
        if not self.inventory.knows_clusters:
            written = (n for n in self._named(_RELEASE, ref.key.namespace) if VARIABLE not in n)
            near = self._nearest(ref.key.name, written, cutoff=0.85)
            message = f"{ref} is taken for a child of {parent.entry.ref}. Did you mean {near}?"
            return Absence(message, True, certain=False) if near else None
        for cluster in self.inventory.clusters.values():
            if names.child_name(set_name, cluster.name) == ref.key.name:
                if cluster in parent.members:
                    return None  # The set has a finding of its own about this child.
                message = (
                    f"{ref} will not exist, as {parent.entry.ref} does not select cluster "
                    f"{cluster.name}. Correct the selectors, or the name"
                )
                return Absence(message, True)
        return self._explained(ref)

    def _explained(self, ref: Ref) -> Absence:
        cause = self._likely_cause(ref)
        remedy = cause or (
            "Make sure that the hub has it"
            if self.inventory.partial
            else "Add it, or pass --partial if it is kept elsewhere"
        )
        return Absence(f"{ref} is not in the files. {remedy}", cause is not None)

    def _likely_cause(self, ref: Ref) -> str | None:
        namespace, name = ref.key
        if ref in self.inventory.fluxs:
            return "The one of that name is Flux's: convert it with `helmspoke migrate flux`"
        family = next((kinds for kinds in _FAMILIES if ref.kind in kinds), ())
        for kind in family:
            if name in self._named(kind, namespace):
                return f"There is a {kind} of that name: did you mean `kind: {kind}`?"
        if elsewhere := self._namespaces.get((ref.kind, name)):
            return f"Namespace {elsewhere[0]} has one: correct the namespace of one of the two"
        near = self._nearest(name, self._named(ref.kind, namespace))
        return near and f"Did you mean {near}?"

    def _nearest(self, name: str, known: Iterable[str], cutoff: float = CLOSE) -> str | None:
        self._searches += 1
        return nearest(name, sorted(known), cutoff) if self._searches <= _MOST_SEARCHES else None


def _may_be(one: str, other: str) -> bool:
    """Whether a variable in one of two names can make it the other, on some cluster."""
    return any(
        VARIABLE in pattern and name.startswith(pattern.partition(VARIABLE)[0])
        for pattern, name in ((one, other), (other, one))
    )
