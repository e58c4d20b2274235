"""A release as the checks see it, and the findings about releases."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from helmspoke_cli.check.findings import Finding, Severity, finding_at
from helmspoke_cli.check.inventory import Entry
from helmspoke_core.admission.problem import FieldPath
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import Key, Ref
from helmspoke_core.api.release import Dependency, Produced, ValuesFrom
from helmspoke_core.phrases import list_some

VARIABLE = "${cluster."
"""How a variable begins. In a generic child, variables are left as they are written."""
ANY_CLUSTER = "${cluster.name}"
"""The cluster of a generic child."""


@dataclass(eq=False)
class Release:
    """A valid HelmRelease, or a child of a valid set.

    A set that has no member in the files gets one *generic child*, for `ANY_CLUSTER`. Its fields
    may hold variables, so `spec` is JSON, and its parts are not validated.
    """

    ref: Ref
    spec: Json
    annotations: dict[str, str]
    entry: Entry
    """Where it is written: the HelmRelease, or the set."""
    family_size: int = 1
    """How many children its set has."""

    @property
    def is_child(self) -> bool:
        return self.ref != self.entry.ref

    @property
    def namespace(self) -> str:
        return self.ref.key.namespace

    @property
    def cluster(self) -> str:
        return str(self.spec["cluster"])

    @cached_property
    def depends_on(self) -> list[Dependency]:
        return [Dependency.model_construct(**each) for each in self.spec.get("dependsOn", ())]

    @cached_property
    def values_from(self) -> list[ValuesFrom]:
        return [ValuesFrom.model_construct(**each) for each in self.spec.get("valuesFrom", ())]

    @cached_property
    def produces(self) -> list[Produced]:
        return [Produced.model_construct(**each) for each in self.spec.get("produces", ())]

    def copy_of(self, output: Produced) -> Ref:
        """The object on the hub that one of its outputs is copied to."""
        return Ref(output.copy_kind, Key(self.namespace, output.copy_name))


class Mistake(NamedTuple):
    """What is wrong with one field of a release. The path starts inside its `spec`."""

    release: Release
    path: FieldPath
    message: str
    severity: Severity = "error"


def findings_of(mistakes: Iterable[Mistake]) -> Iterator[Finding]:
    """One finding for each field in a file, however many children of a set have the mistake."""
    by_field: dict[tuple[Entry, FieldPath, Severity], list[Mistake]] = {}
    for each in mistakes:
        by_field.setdefault((each.release.entry, each.path, each.severity), []).append(each)
    for (entry, path, severity), same in by_field.items():
        release, message = same[0].release, same[0].message
        clusters = list(dict.fromkeys(each.release.cluster for each in same))
        varies = any(each.message != message for each in same)
        if release.family_size > 1 and (varies or len(clusters) < release.family_size):
            message = f"for {some_clusters(clusters)}: {message}"
        spec = ("spec", "template", "spec") if release.is_child else ("spec",)
        yield finding_at(entry.document, (*spec, *path), message, severity)


def some_clusters(names: list[str]) -> str:
    """Such as `cluster east`, or `clusters east, west, north and 7 more`."""
    return f"cluster{'s' if len(names) > 1 else ''} {list_some(names, 3)}"


def strings_in(tree: object, path: FieldPath = ()) -> Iterator[tuple[FieldPath, str]]:
    """Each key and each string in some JSON, with its path."""
    if isinstance(tree, str):
        yield path, tree
    elif isinstance(tree, list):
        for index, item in enumerate(tree):
            yield from strings_in(item, (*path, index))
    elif isinstance(tree, dict):
        for key, value in tree.items():
            yield (*path, key), key
            yield from strings_in(value, (*path, key))
