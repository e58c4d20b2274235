"""What all lists share: the search, the filter by state, the order and the page."""

import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from helmspoke_cli.console.fleet.glance import glance_at, tally, text_of
from helmspoke_cli.console.fleet.tones import Tone
from helmspoke_cli.console.web.paging import Page, page_of
from helmspoke_cli.console.web.searching import Search
from helmspoke_cli.console.web.sorting import Order, SortKeys
from helmspoke_cli.console.web.visit import Visit
from helmspoke_core.api.kinds import HELM_RELEASE, Kind
from helmspoke_core.faults import Reason
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.fleet.reader import mark_orphans

_TONES = {tone.value: tone for tone in Tone}


@dataclass(frozen=True, slots=True)
class Listing:
    """One page of a list, and what its filters show."""

    page: Page[HubObject]
    order: Order[HubObject]
    counts: Mapping[Tone, int]
    """The objects that pass every filter except the one by state."""
    notices: Sequence[str]
    is_whole: bool
    """Neither a word nor a state narrows it, so `helmspoke get` can list the same."""


def search_of(visit: Visit) -> Search:
    return Search.of(visit.request.query.get("q", ""))


async def listing_of(
    visit: Visit,
    items: Sequence[HubObject],
    keys: SortKeys[HubObject],
    labels_of: Callable[[HubObject], Mapping[str, str]] = lambda item: item.meta.labels,
) -> Listing:
    """Apply the parameters `q`, `state`, `sort` and `page` to `items`, which are in name order."""
    search, state = search_of(visit), visit.request.query.get("state", "")
    if search.words:
        items = [item for item in items if search.finds(text_of(item))]
    if search.requirements:
        items = [item for item in items if search.selects(labels_of(item))]
    counts = tally(glance_at(item).tone for item in items)
    if state:
        items = list(filter(_in_state(state), items))
    order = Order.of(visit.request.rel_url, keys)
    page = page_of(visit.request, order.sorted(items))
    page = replace(page, items=await mark_orphans(visit.view, page.items))
    notices = list(filter(None, (search.notice, order.notice)))
    return Listing(page, order, counts, notices, is_whole=not (search.words or state))


def _in_state(state: str) -> Callable[[HubObject], bool]:
    """`state` is a tone, such as `failed`, or else a reason in any case."""
    if tone := _TONES.get(state):
        return lambda item: glance_at(item).tone is tone
    if state == Reason.DEGRADED:  # As `helmspoke get --by-reason` counts it.
        return lambda item: item.degraded
    folded = state.lower()
    return lambda item: (
        folded in (item.state.lower(), item.ready.reason.lower(), glance_at(item).tone)
    )


def by_state(item: HubObject) -> int:
    return glance_at(item).rank


def by_name(item: HubObject) -> tuple[str, str]:
    return item.meta.key


def by_change(item: HubObject) -> str:
    return item.last_change or ""


def may_list(visit: Visit, kinds: Iterable[Kind]) -> bool:
    """Whether the user may read any of `kinds` in the chosen namespace, or else in some."""
    return visit.view.loading or visit.view.may_read_any(kinds, visit.namespace)


def releases_in(visit: Visit) -> Sequence[HubObject]:
    return visit.view.objects(HELM_RELEASE, visit.namespace)


def get_command(what: str, scope: Sequence[str], *selectors: str) -> str:
    """A `helmspoke get`. `scope` has its flags other than `-l`."""
    selector = ",".join(filter(None, selectors))
    return shlex.join(["helmspoke", "get", what, *scope, *(["-l", selector] if selector else [])])


def namespace_flags(visit: Visit, kind: Kind) -> list[str] | None:
    """None: the list spans several namespaces of a user for whom `-A` would be refused."""
    if not visit.namespace and visit.view.may_read(kind):
        return ["-A"]
    namespaces = [visit.namespace] if visit.namespace else visit.view.namespaces()
    return ["-n", *namespaces] if len(namespaces) == 1 else None
