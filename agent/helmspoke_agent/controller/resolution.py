"""Resolves the inputs of any assignment, whether or not the agent was assigned it.

Nothing here has a side effect. It reads the target cluster with the assignment's account, and it
may fill the download cache. It subscribes to nothing, reports nothing and writes nothing.

`resolve_assignment` takes all the steps at once. A reconciliation takes the same steps one by
one, through its `SourceFollower`, because it must subscribe to an input before it reads it.
"""

import contextlib
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass

from helmspoke_agent.cluster import outputs
from helmspoke_agent.cluster.target import Cluster, Target
from helmspoke_agent.cluster.watches import RECORDS, Watched
from helmspoke_agent.controller.saved_assignment import SavedAssignment
from helmspoke_agent.inputs.decryption_keys import decrypter_for, key_secret_in_target
from helmspoke_agent.inputs.resolve import Inputs, resolve
from helmspoke_agent.inputs.source_refs import UsedSource, query_for, used_sources
from helmspoke_agent.inputs.values_reader import SourceAtRevision
from helmspoke_agent.redaction.secrets import Secrets
from helmspoke_agent.sources.query import Query
from helmspoke_agent.sources.store import Sources
from helmspoke_core.accounts import NoAccount
from helmspoke_core.api.kinds import Key
from helmspoke_core.api.references import source_secrets
from helmspoke_core.api.release import ReleaseSpec
from helmspoke_core.assignment import address_of
from helmspoke_core.faults import Fault, Reason, UserError

SourceQueries = Sequence[tuple[UsedSource, Query]]
"""Each source of a release, with the query that asks it for its newest revision."""


@dataclass(frozen=True, slots=True)
class Resolution:
    """The inputs of an assignment, and what must be followed to notice when they change."""

    target: Target
    spec: ReleaseSpec
    inputs: Inputs
    revisions: dict[str, str]
    """The revision of each source that was read, by selector."""
    to_poll: SourceQueries
    to_watch: Sequence[Watched]


@contextlib.asynccontextmanager
async def resolve_assignment(
    assignment: SavedAssignment, cluster: Cluster, sources: Sources, secrets: Secrets
) -> AsyncIterator[Resolution]:
    """Resolve an assignment, or raise a `UserError`. The chart stays on disk within the block.

    A source for which the assignment has no revision is read at its newest. `secrets` learns what
    is read from Secrets, so that the caller can redact its results and errors. Pass a new one,
    and never that of an assigned release. It learns no value of an earlier Helm revision.
    """
    secrets.set_public(public_names(assignment))
    target = target_of(assignment, cluster, for_plan=True)
    queries = await read_queries(assignment, target, secrets)
    revisions = {
        use.selector: assignment.revision_of(use) or await sources.newest(query)
        for use, query in queries
    }
    at_revisions = assignment.copy_with(revisions=revisions)
    async with resolve_inputs(at_revisions, queries, sources, target, preview=True) as inputs:
        secrets.set_public(public_names(assignment, inputs))
        await secrets.learn("values", list(inputs.secrets))
        to_watch = list(objects_to_watch(assignment, target))
        yield Resolution(target, assignment.desired.spec, inputs, revisions, queries, to_watch)


def target_of(assignment: SavedAssignment, cluster: Cluster, *, for_plan: bool = False) -> Target:
    """The cluster as the assignment's account may use it. Raises `Fault` if it has no account."""
    if isinstance(account := assignment.account, NoAccount):
        raise Fault(
            Reason.ACCESS_DENIED,
            "The release has no account on this cluster, so nothing is read or changed: "
            "check the TargetCluster's spec.access",
        )
    return cluster.target(assignment.key, assignment.helm_key, account, for_plan=for_plan)


def objects_to_watch(assignment: SavedAssignment, target: Target) -> Iterator[Watched]:
    """What the release reads in the target cluster: records, values, keys, outputs and logins."""
    spec, release = assignment.desired.spec, target.release
    yield Watched(RECORDS, release)
    for entry in spec.values_from:
        if not entry.on_hub:
            yield Watched(entry.kind, entry.key(release.namespace))
    if keys := key_secret_in_target(spec, target):
        yield Watched("Secret", keys)
    for produced in outputs.copied_whole(spec):
        yield Watched(produced.kind, outputs.key_of(produced, release), is_output=True)
    for source in assignment.desired.sources:
        needed = source_secrets(spec, assignment.key.namespace, source.key, source.parsed)
        for ref, _ in needed.values():
            if ref.location == "Target":
                yield Watched("Secret", Key(release.namespace, ref.name))


async def read_queries(
    assignment: SavedAssignment, target: Target, secrets: Secrets
) -> SourceQueries:
    """Read the credentials of each source, and let `secrets` learn them."""
    desired = assignment.desired
    queries = [
        (use, await query_for(use, desired.spec, assignment.controls, target))
        for use in used_sources(desired, assignment.key.namespace).values()
    ]
    logins = (
        value
        for _, query in queries
        for secret in (query.credentials.auth, query.credentials.proxy)
        for value in secret.values()
    )
    await secrets.learn("credentials", [*logins, *target.cluster.drivers.secrets])
    return queries


def resolve_inputs(
    assignment: SavedAssignment,
    queries: SourceQueries,
    sources: Sources,
    target: Target,
    *,
    preview: bool = False,
) -> AbstractAsyncContextManager[Inputs]:
    """The chart and the values, with each source at the revision that the assignment has for it."""
    chosen = {}
    for use, query in queries:
        if (revision := assignment.revision_of(use)) is None:
            raise UserError("the release changed while its sources were resolved")
        chosen[use.source.key] = SourceAtRevision(query, revision)
    chart = chosen[assignment.desired.spec.chart_source(assignment.key.namespace)]
    dependencies = assignment.dependencies_at(chart.revision) | assignment.dependency_pins
    desired = assignment.desired
    decrypter = decrypter_for(desired.spec, assignment.controls, target)
    return resolve(desired, chosen, dependencies, sources, target, decrypter, preview=preview)


def public_names(assignment: SavedAssignment, inputs: Inputs | None = None) -> list[str]:
    """The names that messages quote and that the hub already knows. They need no redaction."""
    sources = assignment.desired.sources
    keys = [assignment.key, assignment.helm_key, *(source.key for source in sources)]
    chart = [f"{inputs.chart.name}@{inputs.chart.version}"] if inputs else []
    return [*map(str, keys), *(address_of(source.parsed) for source in sources), *chart]
