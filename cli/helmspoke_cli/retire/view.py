"""Turns the survey of a cluster into what `drain` and `detach` show before they ask."""

from collections.abc import Iterable, Iterator, Sequence

from helmspoke_cli.operate.views.formatting import count
from helmspoke_cli.output import Cell, Line, Span, table
from helmspoke_cli.retire.survey import Survey, Use
from helmspoke_core.api.kinds import HELM_RELEASE_SET
from helmspoke_core.fleet.objects import HubObject
from helmspoke_helm.manifests import helm_owner

_MOST_CONSUMERS = 50


def drain_lines(found: Survey) -> Iterator[Line]:
    rows: list[Sequence[Cell]] = [
        (str(number), *_names(release), _drain_effect(found, release))
        for number, step in enumerate(found.steps, 1)
        for release in step
    ]
    for release in found.releases:
        if use := found.needed.get(release.ref):
            rows.append(("", *_names(release), Span(f"stays: {use}", "yellow")))
    yield from _releases(found, ("STEP", "RELEASE", "SET", "EFFECT"), rows)
    yield from _consumers(found, draining=True)
    yield from _notes(found)


def detach_lines(found: Survey) -> Iterator[Line]:
    rows = [(*_names(release), _detach_effect(release)) for release in found.releases]
    yield from _releases(found, ("RELEASE", "SET", "EFFECT"), rows)
    yield from _consumers(found, draining=False)
    yield from _notes(found)


def drain_question(found: Survey) -> str:
    number = sum(not found.why_kept_running(release) for step in found.steps for release in step)
    return f"Cordon {found.name}, and uninstall {count(number, 'release')}?"


def detach_question(found: Survey) -> str:
    return f"Cordon {found.name}, and stop managing {count(len(found.releases), 'release')}?"


def _releases(
    found: Survey, header: Sequence[str], rows: Sequence[Sequence[Cell]]
) -> Iterator[Line]:
    yield [Span(f"{found.cluster.ref} has {count(len(found.releases), 'release')}", "bold")]
    if rows:
        yield from table(header, rows)


def _names(release: HubObject) -> tuple[str, str]:
    return str(release.meta.key), release.parent.key.name if release.parent else ""


def _drain_effect(found: Survey, release: HubObject) -> Span:
    if cause := found.why_kept_running(release):
        return Span(f"is deleted, but stays installed: {cause}", "yellow")
    return Span("is uninstalled", "red")


def _detach_effect(release: HubObject) -> Span:
    if release.meta.deleting and release.spec.get("deletionPolicy") != "Orphan":
        return Span("is being deleted already: its uninstall may have begun", "yellow")
    return Span("keeps running")


def _consumers(found: Survey, *, draining: bool) -> Iterator[Line]:
    if not found.consumers:
        return
    rows = (
        (
            str(use.user.meta.key),
            use.user.cluster,
            str(use.used.key),
            ",".join(use.outputs),
            _consequence(use, stays=draining and use.used in found.needed),
        )
        for use in found.consumers[:_MOST_CONSUMERS]
    )
    yield ""
    yield [Span("Releases on other clusters use them", "bold")]
    yield from table(("CONSUMER", "CLUSTER", "USES", "OUTPUTS", "EFFECT"), rows)
    if (more := len(found.consumers) - _MOST_CONSUMERS) > 0:
        yield f"... and {more} more"


def _consequence(use: Use, *, stays: bool) -> str:
    """A cordoned cluster is no member of a set, whether or not its release `stays`."""
    if use.through and use.through.kind == HELM_RELEASE_SET.name:
        return "is upgraded without this cluster's outputs" if use.outputs else "is not affected"
    if stays:
        return "keeps it from being drained" if use.blocks_deletion else "is not affected"
    if use.through:
        return f"loses {use.through}"
    return "keeps running, with no updates until it drops the dependency"


def _notes(found: Survey) -> Iterable[Line]:
    notes = [
        f"{found.name} is the only cluster in wave {wave} of {parent}. Its rollouts stop there "
        "until you change its waves"
        for parent, wave in found.emptied_waves
    ]
    owners = {owner for release in found.releases if (owner := helm_owner(release.body))}
    notes += [
        f"The Helm release {owner} deploys some of these to the hub, and may create them again: "
        "remove them from its files"
        for owner in sorted(owners)
    ]
    lines: list[Line] = [[Span("Note: ", "cyan"), note] for note in notes]
    return ["", *lines] if lines else []
