"""The list of sources. A source has no status, so its releases say how it is."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from aiohttp import web

from helmspoke_cli.console.fleet.glance import glance_at, gravity, tally, uses_of
from helmspoke_cli.console.fleet.per_object import per_object
from helmspoke_cli.console.fleet.tones import Tone
from helmspoke_cli.console.pages.lists import listing
from helmspoke_cli.console.web.rendering import render
from helmspoke_cli.console.web.sorting import SortKeys
from helmspoke_cli.console.web.visit import VISIT, Visit
from helmspoke_core.api.kinds import HELM_RELEASE, SOURCE_KINDS, Key, Kind, Ref
from helmspoke_core.api.status import INPUTS_STALE
from helmspoke_core.fleet.causes import failed_source
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.fleet.sources import address_without_login, followed_ref

KINDS_BY_WORD = {name.lower(): kind for name, kind in SOURCE_KINDS.items()}
_NO_ERRORS: Mapping[Ref, str] = {}
"""Thousands of releases share it."""


@dataclass(frozen=True, slots=True)
class SourceRow:
    """A source, and what the releases that the user may see have of it."""

    item: HubObject
    address: str
    ref: str
    revisions: list[tuple[str, int]]
    """Each revision in use with its number of releases, the most used first."""
    releases: dict[Tone, int]
    errors: list[tuple[str, int]]
    """Why agents can't read it, each with its number of releases, the most common first."""


def row_of(source: HubObject, users: Sequence[HubObject]) -> SourceRow:
    revisions = Counter(uses_of(release)[source.ref].revision for release in users)
    del revisions[""]
    address, ref = address_without_login(source), followed_ref(source)
    errors = _errors(source, users).most_common()
    return SourceRow(source, address, ref, revisions.most_common(), _tones(users), errors)


def _errors(source: HubObject, users: Sequence[HubObject]) -> Counter[str]:
    found = (_errors_of(release).get(source.ref) for release in users)
    return Counter(filter(None, found))


@per_object
def _errors_of(release: HubObject) -> Mapping[Ref, str]:
    """The sources that a release's agent can't read. The release may be Ready all the same."""
    errors = {
        Ref(each["kind"], Key(each["namespace"], each["name"])): each["error"]
        for each in release.status.get("sources", ())
        if each.get("error")
    }
    stale = release.condition(INPUTS_STALE)
    for condition in (release.cause, *([stale] if stale and stale.holds else [])):
        if source := failed_source(condition):
            errors[source] = condition.message
    return errors or _NO_ERRORS


def _tones(releases: Sequence[HubObject]) -> dict[Tone, int]:
    return tally(glance_at(release).tone for release in releases)


def _worst_first(source: HubObject, users: Sequence[HubObject]) -> tuple[int, ...]:
    return -_errors(source, users).total(), *gravity(_tones(users)), listing.by_state(source)


async def show(request: web.Request) -> web.Response:
    visit = request[VISIT]
    users: dict[Ref, list[HubObject]] = defaultdict(list)
    for release in visit.view.objects(HELM_RELEASE):  # Another namespace may share a source.
        for ref in uses_of(release):
            users[ref].append(release)
    asked = request.query.get("kind", "").lower()
    kinds = [kind for word, kind in KINDS_BY_WORD.items() if asked in ("", word)]
    sources = [each for kind in kinds for each in visit.view.objects(kind, visit.namespace)]
    keys: SortKeys[HubObject] = {
        "releases": lambda source: _worst_first(source, users[source.ref]),
        "name": listing.by_name,
        "kind": lambda source: source.kind.name,
        "address": address_without_login,
    }
    found = await listing.listing_of(visit, sorted(sources, key=listing.by_name), keys)
    allowed = listing.may_list(visit, kinds or SOURCE_KINDS.values())
    return render(
        request,
        "lists/sources.html",
        status=200 if allowed else 403,
        allowed=allowed,
        listing=found,
        rows=[row_of(item, users[item.ref]) for item in found.page.items],
        kinds=list(SOURCE_KINDS),
        command=_command(visit, kinds),
    )


def _command(visit: Visit, kinds: Sequence[Kind]) -> str:
    if not (kinds and (scope := listing.namespace_flags(visit, kinds[0]))):
        return ""
    what = kinds[0].plural if len(kinds) == 1 else "sources"
    return listing.get_command(what, scope, listing.search_of(visit).selector)
