"""Checks releases against each other: cycles, and names that two of them claim."""

import graphlib
from collections.abc import Iterator, Sequence

from helmspoke_cli.check.lookup import Lookup
from helmspoke_cli.check.releases import VARIABLE, Mistake, Release
from helmspoke_core.admission.problem import FieldPath
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import HELM_RELEASE, Key, Ref
from helmspoke_core.api.release import ReleaseTemplateSpec

_Edges = dict[Ref, dict[Ref, FieldPath]]
"""For each release or set: what it waits for, and the field that says so."""


def cycles(lookup: Lookup) -> Iterator[Mistake]:
    """One mistake for each cycle. Of cycles that share a release or a set, only one is reported."""
    edges: _Edges = {ref: dict(_waits_for(each, lookup)) for ref, each in lookup.releases.items()}
    edges |= {ref: {c.ref: () for c in each.children} for ref, each in lookup.sets.items()}
    while cycle := _a_cycle(edges):
        releases = [ref for ref in cycle if ref in lookup.releases]
        start = cycle.index(min(releases))
        first, *rest = [*cycle[start:], *cycle[: start + 1]]
        path = " -> ".join(str(r.key if r.kind == HELM_RELEASE.name else r) for r in [first, *rest])
        message = f"dependencies form a cycle, {path}. Remove one of them"
        yield Mistake(lookup.releases[first], edges[first][rest[0]], message)
        written = {lookup.releases[ref].entry for ref in releases}
        for ref in (ref for ref, each in lookup.releases.items() if each.entry in written):
            del edges[ref]


def _a_cycle(edges: _Edges) -> list[Ref]:
    """The nodes of some cycle, each once. Each waits for the next, and the last for the first."""
    try:
        graphlib.TopologicalSorter(edges).prepare()
    except graphlib.CycleError as error:
        return list(reversed(error.args[1][1:]))
    return []


def _waits_for(release: Release, lookup: Lookup) -> Iterator[tuple[Ref, FieldPath]]:
    named: list[tuple[Ref, FieldPath]] = [
        (Ref(entry.kind, entry.key(release.namespace)), ("dependsOn", index))
        for index, entry in enumerate(release.depends_on)
    ]
    for index, entry in enumerate(release.values_from):
        ref = Ref(entry.kind, entry.key(release.namespace))
        # A set may read its own outputs, and an optional reader starts with an empty map.
        if entry.output and not (entry.is_fan_in and (entry.optional or ref == release.entry.ref)):
            named.append((ref, ("valuesFrom", index)))
    for ref, path in named:
        target = lookup.release(ref, release)
        yield (target.ref if target else ref), path


def claimed_twice(releases: Sequence[Release], lookup: Lookup) -> Iterator[Mistake]:
    """Two releases with one name on the hub, one Helm release, or one output copy."""
    helm_releases: dict[tuple[str, Key], Release] = {}
    copies: dict[Ref, Release] = {}
    for release in releases:
        if (other := lookup.releases[release.ref]) is not release:
            owner = "is in the files" if not other.is_child else f"is a child of {other.entry.ref}"
            message = f"its child can't be made, as {release.ref} {owner}. Rename one of them"
            yield Mistake(release, (), message)
            continue
        key = _helm_key(release)
        other = helm_releases.setdefault((release.cluster, key), release)
        if other is not release and VARIABLE not in f"{release.cluster} {key}":
            message = (
                f"{other.ref} also installs the Helm release {key} on cluster {release.cluster}. "
                "Give one of them another releaseName or targetNamespace"
            )
            yield Mistake(release, ("releaseName",), message)
        yield from _copy_conflicts(release, copies, lookup)


def _helm_key(release: Release) -> Key:
    fields: Json = {name: release.spec.get(name) for name in ("releaseName", "targetNamespace")}
    return ReleaseTemplateSpec.model_construct(**fields).helm_key(release.ref.key)


def _copy_conflicts(
    release: Release, copies: dict[Ref, Release], lookup: Lookup
) -> Iterator[Mistake]:
    remedy = "Give the copy another name with `as`"
    for index, output in enumerate(release.produces):
        copy, path = release.copy_of(output), ("produces", index, "as")
        if other := copies.get(copy):
            message = f"{other.ref} also copies an output to {copy}. {remedy}"
            # Two sets may select different clusters, which only real children would show.
            certain = VARIABLE not in copy.key.name or other is release
            yield Mistake(release, path, message, "error" if certain else "warning")
        elif copy in lookup.inventory.entries:
            message = f"the copy can't be made if the {copy} in the files is on the hub. {remedy}"
            yield Mistake(release, path, message, "warning")
        copies.setdefault(copy, release)
