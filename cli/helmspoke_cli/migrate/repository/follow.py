"""Builds a cluster's Kustomizations, and those that they apply, until nothing changes.

A Kustomization needs its source and its variables, and any other may apply those. So, as in a
cluster, all are built again in rounds. kustomize runs again only for one whose spec has changed.
"""

import asyncio
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from helmspoke_cli.migrate.flux_fields import section
from helmspoke_cli.migrate.flux_findings import Doubt, Identity
from helmspoke_cli.migrate.flux_kinds import flux_kind
from helmspoke_cli.migrate.plan import Severity
from helmspoke_cli.migrate.repository.building import Applied, Builder, Outcome
from helmspoke_cli.migrate.repository.layout import Entry, key_of
from helmspoke_cli.migrate.repository.sources import Sources
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import Key
from helmspoke_core.faults import UserError

MAX_ROUNDS = 50
MAX_KUSTOMIZATIONS = 5000


@dataclass(frozen=True, slots=True)
class Followed:
    """A Kustomization that a cluster has, or an entry point that has none, and what it applies."""

    body: Json | None
    entry: Entry
    lineage: tuple[Path, ...]
    """Its entry point's folder, and the file of each Kustomization from there down to itself."""
    doubts: tuple[Doubt, ...] = ()
    """They hold for all that it applies."""
    outcome: Outcome = field(default_factory=Outcome)

    @property
    def name(self) -> str:
        if self.body is None:
            return f"the folder {self.entry.folder}"
        return f"Kustomization {key_of(self.body)}"

    @property
    def spec(self) -> Json:
        return section(self.body, "spec")


async def follow(
    entries: Sequence[Entry], sources: Sources, given: Mapping[str, str]
) -> list[Followed]:
    """Every Kustomization from these entry points on. `given` are the user's `--var`s."""
    builder = Builder(sources, given)
    starts = [_start(entry, sources.root) for entry in entries]
    outcomes: dict[str, Outcome] = {}
    for _ in range(MAX_ROUNDS):
        starts = [_as_it_applies_itself(each, outcomes) for each in starts]
        known = _descend(starts, outcomes)
        objects = _objects(known)
        built = await asyncio.gather(
            *(builder.apply(each.body, each.entry, objects) for each in known)
        )
        latest = {each.name: outcome for each, outcome in zip(known, built, strict=True)}
        if latest == outcomes:
            return known
        changing = [name for name in latest if latest[name] != outcomes.get(name)]
        outcomes = latest
    raise UserError(
        f"{', '.join(changing[:3])} still changed after {MAX_ROUNDS} rounds of building: "
        "Kustomizations seem to make or change each other without end. Migrate from the cluster"
    )


def _start(entry: Entry, root: Path) -> Followed:
    if entry.bootstrap is None:
        return Followed(None, entry, (root / entry.folder,))
    return Followed(entry.bootstrap.body, entry, (root / entry.folder, root / entry.bootstrap.file))


def _kustomizations(outcome: Outcome) -> Iterator[Applied]:
    return (each for each in outcome.applied if flux_kind(each.body) == "Kustomization")


def _as_it_applies_itself(start: Followed, outcomes: Mapping[str, Outcome]) -> Followed:
    """A bootstrap's Kustomization is usually patched by the kustomization that it builds."""
    for each in _kustomizations(outcomes.get(start.name, Outcome())):
        if start.body and key_of(each.body) == key_of(start.body):
            return replace(start, body=each.body)
    return start


def _descend(starts: Sequence[Followed], outcomes: Mapping[str, Outcome]) -> list[Followed]:
    """These, and the Kustomizations that the outcomes so far lead to. Each is there only once."""
    found = {each.name: each for each in starts}
    pending = list(found)
    for name in pending:
        parent = found[name]
        if parent.spec.get("suspend"):
            text = f"{name} is suspended, so the cluster may have an older spec: compare them"
            parent = replace(parent, doubts=(*parent.doubts, Doubt(Severity.SUSPENDED, text)))
        parent = found[name] = replace(parent, outcome=outcomes.get(name, Outcome()))
        for each in _kustomizations(parent.outcome):
            lineage = (*parent.lineage, *filter(None, [each.origin]))
            child = Followed(each.body, parent.entry, lineage, (*parent.doubts, *each.doubts))
            if (earlier := found.setdefault(child.name, child)) is child:
                pending.append(child.name)
            elif _identity(earlier.spec) != _identity(child.spec):
                text = (
                    f"{child.name} is applied twice, and {name} gives it another spec: remove one"
                )
                doubts = (*earlier.doubts, Doubt(Severity.SUSPENDED, text))
                found[child.name] = replace(earlier, doubts=doubts)
        if len(found) > MAX_KUSTOMIZATIONS:
            raise UserError(
                f"the cluster has more than {MAX_KUSTOMIZATIONS} Kustomizations, or they make each "
                "other without end: migrate from the cluster"
            )
    return list(found.values())


def _identity(spec: Json) -> str:
    return json.dumps(spec, sort_keys=True)


def _objects(known: Sequence[Followed]) -> dict[Identity, Json]:
    """What the cluster has so far."""
    objects: dict[tuple[str, Key], Json] = {}
    for applied in (each for followed in known for each in followed.outcome.applied):
        objects.setdefault((str(applied.body.get("kind")), key_of(applied.body)), applied.body)
    return objects
