"""What a migration comes to: objects for the hub, notes on them, and steps to take in order."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum
from itertools import groupby
from shlex import join
from typing import Literal

from helmspoke_cli.yaml_text import dump
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import Key
from helmspoke_helm.values.paths import Path, format_path


class Weight(Enum):
    """A value is the heading of its notes."""

    LEFT_OUT = "Left out"
    HELD = "Written with suspend: true, until you have dealt with this"
    DIFFERS = "Written, with a difference"


@dataclass(frozen=True, slots=True)
class Note:
    weight: Weight
    subject: str
    field: str
    text: str


@dataclass
class Notes:
    """The notes on one object."""

    subject: str
    taken: list[Note] = field(default_factory=list)

    def add(self, weight: Weight, path: Path, text: str) -> None:
        self.taken.append(Note(weight, self.subject, format_path(path), text))

    def has(self, *weights: Weight) -> bool:
        return any(note.weight in weights for note in self.taken)


@dataclass(frozen=True, slots=True)
class Step:
    text: str
    commands: Sequence[str] = ()
    items: Sequence[str] = ()
    """What the text applies to, where no command can be given."""


@dataclass(frozen=True, slots=True)
class Reach:
    """How the person named the cluster, so that no printed command acts on another."""

    kubeconfig: os.PathLike[str] | None = None
    context: str | None = None

    def command(self, program: Literal["kubectl", "helm"], *words: str) -> list[str]:
        context = "--kube-context" if program == "helm" else "--context"
        flags = {"--kubeconfig": self.kubeconfig, context: self.context}
        return [program, *(f"{flag}={value}" for flag, value in flags.items() if value), *words]


@dataclass(frozen=True, slots=True)
class Plan:
    objects: Sequence[Json]
    notes: Sequence[Note]
    steps: Sequence[Step]

    @property
    def complete(self) -> bool:
        """Whether every release can be cut over as it is written."""
        return all(note.weight is Weight.DIFFERS for note in self.notes)


def inline_values(values: Json) -> Json:
    """The field of a spec for these values. `kubectl apply` drops nulls from `values`."""
    if not values:
        return {}
    return {"valuesYAML": dump(values)} if _holds_null(values) else {"values": values}


def _holds_null(value: object) -> bool:
    if isinstance(value, dict | list):
        return any(map(_holds_null, value.values() if isinstance(value, dict) else value))
    return value is None


def rehearsal(spec: Json) -> Json:
    """A spec that changes nothing, and whose status says whether adopting would upgrade."""
    ungated = {name: value for name, value in spec.items() if name != "dependsOn"}
    return ungated | {"adopt": False, "suspend": True}


def per_namespace(keys: Iterable[Key], before: Sequence[str], *after: str) -> list[str]:
    """One command for each namespace, with the names between `before` and `after`."""
    return [
        join([*before, "-n", namespace, *(key.name for key in group), *after])
        for namespace, group in groupby(sorted(set(keys)), lambda key: key.namespace)
    ]


def hub_preparation(objects: Sequence[Json]) -> Step:
    releases = [each for each in objects if each["kind"] == "HelmRelease"]
    clusters = ", ".join(sorted({release["spec"]["cluster"] for release in releases}))
    users = ", ".join(sorted({Key.of(release).namespace for release in releases}))
    return Step(
        f"On the hub, see that the spec.access of TargetCluster {clusters} admits {users}, and "
        "create the namespaces that it lacks.",
        [
            f"kubectl create namespace {namespace}"
            for namespace in sorted({Key.of(each).namespace for each in objects} - {"default"})
        ],
    )


REHEARSE = Step(
    "To see beforehand whether adoption would upgrade anything, run this command again with "
    "--rehearse."
)
READ_REHEARSAL = Step(
    "On the hub, apply these objects. They change nothing: each release should come to "
    "AdoptionRequired, and say whether adopting it would upgrade it. Then run this command again "
    "without --rehearse.",
    ["kubectl apply -f FILE", "helmspoke get -A"],
)


def adoption(releases: Iterable[Key]) -> Step:
    return Step(
        "On the hub, apply these objects, and wait for the releases to be adopted.",
        ["kubectl apply -f FILE", *per_namespace(releases, ["helmspoke", "wait", "release"])],
    )
