"""From all of Flux's objects to a plan: what ties them together, and the order of cut-over."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from shlex import join
from typing import cast

from helmspoke_cli.migrate import plan
from helmspoke_cli.migrate.fields import section
from helmspoke_cli.migrate.flux_release import Choices, Release, convert_release
from helmspoke_cli.migrate.flux_source import Source, convert_source
from helmspoke_cli.migrate.plan import Plan, Reach, Step, Weight
from helmspoke_cli.migrate.reading import RELEASES, Found
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import HELM_RELEASE, SOURCE_KINDS, Key
from helmspoke_core.api.names import SHARE_WITH
from helmspoke_core.api.release import SourceKey
from helmspoke_core.api.sources import SourceKind

_FLUXS = f"helmreleases.{RELEASES}"
_CHECK_NAMES = Step(
    "On the hub, see which of these objects it has already, as applying replaces them. If one is "
    "another cluster's, run this command again with --suffix. If a source is from an earlier run, "
    f"keep the namespaces in its {SHARE_WITH}, and the location of its Secrets.",
    ["kubectl get -f FILE --ignore-not-found"],
)


@dataclass
class _Chores:
    """What must be done about the ConfigMaps and Secrets that Flux reads."""

    shares: dict[tuple[str, Key], set[str]] = field(default_factory=lambda: defaultdict(set))
    copies: set[str] = field(default_factory=set)


def plan_flux(found: Found, choices: Choices) -> Plan:
    keys = sorted(key for kind, key in found if kind == "HelmRelease")
    releases = {key: convert_release(key, found, choices) for key in keys}
    written = [release for release in releases.values() if release.spec]
    users: dict[SourceKey, list[Release]] = defaultdict(list)
    for release in written:
        users[release.source].append(release)
    given = [SourceKey(cast(SourceKind, k), key) for k, key in sorted(found) if k in SOURCE_KINDS]
    # Beside releases, a source that none uses is one of Flux's Kustomizations.
    sources = {
        source: convert_source(source, found[source.kind, source.key], choices.suffix)
        for source in given
        if source in users or not releases
    }

    chores = _Chores()
    for source in sources.values():
        _share(source, users[source.key])
        for ref in source.secret_refs:
            _locate_secret(ref, source.key.key.namespace, users[source.key], choices, chores)
    for release in written:
        _join_source(release, sources.get(release.source))
        _locate_inputs(release, choices, chores)
        _note_account(release, sources.get(release.source))
    _join_dependencies(releases)

    objects = [
        *(_source_object(source) for source in sources.values() if source.spec),
        *(_release_object(release, choices) for release in written),
    ]
    everything: list[Source | Release] = [*sources.values(), *releases.values()]
    notes = [note for each in everything for note in each.notes.taken]
    steps = list(_steps(objects, [*releases.values()], chores, choices)) if written else []
    return Plan(objects, notes, steps)


def _share(source: Source, users: Sequence[Release]) -> None:
    readers = {user.key.namespace for user in users} - {source.key.key.namespace}
    if readers and source.spec:
        source.metadata.setdefault("annotations", {})[SHARE_WITH] = ",".join(sorted(readers))


def _join_source(release: Release, source: Source | None) -> None:
    path = ("spec", "chartRef") if "chartRef" in release.spec else ("spec", "chart")
    if source is None:
        text = f"{release.source} is not in the input: add it, and run this again"
        release.notes.add(Weight.HELD, path, text)
    elif source.notes.has(Weight.HELD, Weight.LEFT_OUT):
        release.notes.add(Weight.HELD, path, f"see the notes on {release.source}")
    elif source.spec.get("type") != "oci":
        # Flux acts on whatever the source finds. Here a chart's interval would replace its own.
        section(release.spec, "chart", "spec").pop("interval", None)
    elif "interval" in release.spec:
        # Flux never polls such a repository: it polls each chart, as often as its release.
        section(release.spec, "chart", "spec").setdefault("interval", release.spec["interval"])


def _join_dependencies(releases: Mapping[Key, Release]) -> None:
    """A release can't be adopted before its dependencies, as it would wait for them."""
    path = ("spec", "dependsOn")
    dependents: dict[Key, list[Release]] = defaultdict(list)
    for release in releases.values():
        for key in release.dependencies:
            dependents[key].append(release)
            if release.spec and key not in releases:
                text = f"HelmRelease {key} is not in the input: this waits until it is on the hub"
                release.notes.add(Weight.DIFFERS, path, text)
    staying = [release for release in releases.values() if not release.moves]
    while staying:
        dependency = staying.pop()
        for release in dependents[dependency.key]:
            if release.moves:
                text = f"see the notes on HelmRelease {dependency.key}"
                release.notes.add(Weight.HELD, path, text)
                staying.append(release)


def _locate_inputs(release: Release, choices: Choices, chores: _Chores) -> None:
    """Flux reads them in the release's namespace of its own cluster."""
    namespace = release.key.namespace
    for entry in release.spec.get("valuesFrom", ()):
        key = Key(namespace, entry["name"])
        entry["location"] = choices.location or ("Hub" if release.remote else "Target")
        if entry["location"] == "Hub":
            chores.copies.add(f"{entry['kind']} {key} to the hub{_rename(entry, choices)}")
        elif release.remote:
            chores.copies.add(f"{entry['kind']} {key} to {_destination(release)}")
        elif release.target_namespace != namespace:
            entry["namespace"] = namespace
            chores.shares[entry["kind"], key].add(release.target_namespace)
    if ref := section(release.spec, "chart", "spec", "verify", "secretRef"):
        _locate_secret(ref, release.source.key.namespace, [release], choices, chores, namespace)


def _note_account(release: Release, source: Source | None) -> None:
    verify = section(release.spec, "chart", "spec", "verify", "secretRef")
    refs = [*release.spec.get("valuesFrom", ()), *(source.secret_refs if source else ()), verify]
    there = release.target_namespace
    read = dict.fromkeys(
        f"{ref.get('kind', 'Secret')} {Key(ref.get('namespace', there), ref['name'])}"
        for ref in refs
        if ref.get("location") == "Target"
    )
    if read and (account := release.spec.get("serviceAccountName")):
        text = f"{account} now reads what Flux read itself: let it get {', '.join(read)}"
        release.notes.add(Weight.DIFFERS, ("spec", "serviceAccountName"), text)


def _locate_secret(
    ref: Json,
    namespace: str,
    users: Sequence[Release],
    choices: Choices,
    chores: _Chores,
    hub_namespace: str = "",
) -> None:
    """A credential stays where it is if every release that needs it can read it there."""
    elsewhere = [user for user in users if user.remote or user.target_namespace != namespace]
    ref["location"] = choices.location or ("Target" if users and not elsewhere else "Hub")
    secret = f"Secret {Key(namespace, ref['name'])}"
    if ref["location"] == "Target":
        chores.copies |= {f"{secret} to {_destination(user)}" for user in elsewhere}
    else:
        moved = "" if hub_namespace in ("", namespace) else f"namespace {hub_namespace} of "
        chores.copies.add(f"{secret} to {moved}the hub{_rename(ref, choices)}")


def _rename(ref: Json, choices: Choices) -> str:
    """A copy on the hub takes the suffix too, or it would be another cluster's. Says so."""
    ref["name"] += choices.suffix
    return f", as {ref['name']}" if choices.suffix else ""


def _destination(release: Release) -> str:
    return f"namespace {release.target_namespace} of {release.spec['cluster']}"


def _source_object(source: Source) -> Json:
    return SOURCE_KINDS[source.key.kind].body(source.key.key, source.metadata, spec=source.spec)


def _release_object(release: Release, choices: Choices) -> Json:
    spec = release.spec
    for reference in (release.source_ref, *spec.get("dependsOn", ())):
        reference["name"] += choices.suffix
    if not release.moves:
        spec["suspend"] = True
    spec = plan.rehearsal(spec) if choices.rehearse else spec
    return HELM_RELEASE.body(release.key, release.metadata, spec=spec)


def _steps(
    objects: Sequence[Json], releases: Sequence[Release], chores: _Chores, choices: Choices
) -> Iterator[Step]:
    yield plan.hub_preparation(objects)
    yield _CHECK_NAMES
    if chores.copies:
        text = "Copy these from Flux's cluster, unless they are there already."
        yield Step(text, items=sorted(chores.copies))
    if chores.shares:
        yield Step(
            "On Flux's cluster, let the target namespaces read their values.",
            [_annotate(*shared, to, choices.reach) for shared, to in sorted(chores.shares.items())],
        )
    if choices.rehearse:
        yield plan.READ_REHEARSAL
        return
    yield plan.REHEARSE
    if any(release.moves for release in releases):
        yield from _cut_over(releases, choices.reach)


def _cut_over(releases: Sequence[Release], reach: Reach) -> Iterator[Step]:
    moving = {release.key: release for release in releases if release.moves}
    needed = {key for release in releases if not release.moves for key in release.dependencies}
    kept = ", ".join(map(str, sorted(needed & moving.keys())))
    going = moving.keys() - needed
    deletions = plan.per_namespace(going, reach.command("kubectl", "delete", _FLUXS))
    yield Step(
        "On Flux's cluster, suspend these releases, and let any Helm action that is running end. "
        "If Flux applies them from Git, commit suspend: true there instead.",
        _suspensions(moving, reach),
    )
    yield plan.adoption(Key.of({"metadata": release.metadata}) for release in moving.values())
    yield Step(
        "On Flux's cluster, or in Git, delete them WHILE THEY ARE SUSPENDED: Flux uninstalls one "
        "that is not. Keep their namespaces, ConfigMaps and Secrets, and keep any on which a "
        f"release that stays with Flux depends{kept and f', such as {kept}'}.",
        # Suspended once more, as a Kustomization may have undone that meanwhile.
        [" && ".join(pair) for pair in zip(_suspensions(going, reach), deletions, strict=True)],
    )


def _suspensions(keys: Iterable[Key], reach: Reach) -> list[str]:
    patch = ("--type=merge", "-p", '{"spec":{"suspend":true}}')
    return plan.per_namespace(keys, reach.command("kubectl", "patch", _FLUXS), *patch)


def _annotate(kind: str, key: Key, readers: set[str], reach: Reach) -> str:
    annotation = f"{SHARE_WITH}={','.join(sorted(readers))}"
    return join(reach.command("kubectl", "annotate", kind.lower(), "-n", *key, annotation))
