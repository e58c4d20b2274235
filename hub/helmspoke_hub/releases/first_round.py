"""Which releases a hub that has just started must look at first."""

import asyncio
from collections import OrderedDict, defaultdict
from collections.abc import Iterable
from itertools import islice

from helmspoke_core.api.kinds import HELM_RELEASE, Key
from helmspoke_core.api.status import READY
from helmspoke_core.faults import Reason
from helmspoke_core.fleet.gates import OF_A_GATE
from helmspoke_core.queue import WorkQueue
from helmspoke_hub.state.backlog import Backlog
from helmspoke_hub.state.objects import Cluster, Release
from helmspoke_hub.state.packed import outline_of
from helmspoke_hub.state.view import HubView

_NEWEST = 200
"""So many of the latest changes come first in any case. They may be annotations, which no status
shows, that were made while no hub led."""
_CHECKED_AT_ONCE = 16
_LONG_QUEUE, _PAUSE_FOR_A_LONG_QUEUE = 100, 0.1
_OF_A_CHANGE = (
    *OF_A_GATE,
    Reason.PROGRESSING,
    Reason.DEPENDENCY_NOT_READY,
    Reason.APPROVAL_REQUIRED,
)


class FirstRound:
    """Keeps the releases that seem to need nothing out of `queue`, and adds them a few at a time.

    Until then a release is subscribed to nothing. So whoever changes its cluster must `hurry` it.
    """

    def __init__(self, queue: WorkQueue[Key]) -> None:
        self._queue = queue
        self._unchecked: OrderedDict[Key, None] = OrderedDict()
        self._by_cluster: dict[str, list[Key]] = defaultdict(list)

    def hold_back(self, view: HubView) -> None:
        """Take the releases at rest out of the queue. The one that changed last returns first."""
        by_age = sorted(view.all(HELM_RELEASE), key=lambda each: -int(each.meta.resource_version))
        for release in by_age[_NEWEST:]:
            if _is_at_rest(view, release):
                self._queue.discard(release.key)
                self._unchecked[release.key] = None
                self._by_cluster[release.spec.cluster].append(release.key)

    async def run(self, backlog: Backlog) -> None:
        """Returns when no release is held back any more."""
        while self._unchecked:
            await backlog.wait()
            self.hurry(list(islice(self._unchecked, _CHECKED_AT_ONCE)))
            if len(self._queue) > _LONG_QUEUE:
                await asyncio.sleep(_PAUSE_FOR_A_LONG_QUEUE)
        self._by_cluster.clear()

    def note_checked(self, key: Key) -> None:
        self._unchecked.pop(key, None)

    def hurry(self, keys: Iterable[Key]) -> None:
        for key in keys:
            if key in self._unchecked:
                del self._unchecked[key]
                self._queue.add(key)

    def hurry_cluster(self, cluster: Cluster) -> None:
        """A changed cluster may be suspended, or have lost its agent. Neither can wait."""
        self.hurry(self._by_cluster.pop(cluster.key.name, ()))


def _is_at_rest(view: HubView, release: Release) -> bool:
    cluster = None if isinstance(release.parsed, str) else view.cluster(release.parsed.cluster)
    if not (cluster and _is_observed(cluster) and _is_observed(release)):
        return False
    conditions = outline_of(release).get("conditions", ())
    reasons = (each["reason"] for each in conditions if each["type"] == READY)
    return next(reasons, Reason.PROGRESSING) not in _OF_A_CHANGE


def _is_observed(resource: Cluster | Release) -> bool:
    meta = resource.meta
    return outline_of(resource).get("observedGeneration") == meta.generation and not meta.deleting
