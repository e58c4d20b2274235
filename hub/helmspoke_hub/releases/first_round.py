"""Which releases a hub that has just started must look at first."""

from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Iterator

from helmspoke_core.api.kinds import HELM_RELEASE, Key
from helmspoke_core.api.status import READY
from helmspoke_core.faults import Reason
from helmspoke_core.fleet.gates import OF_A_GATE
from helmspoke_hub.state.objects import Cluster, Release
from helmspoke_hub.state.packed import outline_of
from helmspoke_hub.state.view import HubView

_NEWEST = 200
"""So many of the latest changes come first in any case. They may be annotations, which no status
shows, that were made while no hub led."""
_OF_A_CHANGE = (
    *OF_A_GATE,
    Reason.PROGRESSING,
    Reason.DEPENDENCY_NOT_READY,
    Reason.APPROVAL_REQUIRED,
)


class Unchecked:
    """The releases that seem to need nothing, until the hub has looked at each once.

    Until then a release is subscribed to nothing. So whoever changes its cluster must `take` it.
    """

    def __init__(self, view: HubView) -> None:
        by_age = sorted(view.all(HELM_RELEASE), key=lambda each: -int(each.meta.resource_version))
        self._keys: OrderedDict[Key, None] = OrderedDict()
        self._by_cluster: dict[str, list[Key]] = defaultdict(list)
        for release in by_age[_NEWEST:]:
            if _is_at_rest(view, release):
                self._keys[release.key] = None
                self._by_cluster[release.spec.cluster].append(release.key)

    def __iter__(self) -> Iterator[Key]:
        """The one that changed last comes first."""
        return iter(self._keys)

    def take(self, keys: Iterable[Key]) -> list[Key]:
        """Remove `keys`, and return those that were unchecked."""
        found = [key for key in keys if key in self._keys]
        for key in found:
            del self._keys[key]
        if not self._keys:
            self._by_cluster.clear()
        return found

    def take_cluster(self, cluster: str) -> list[Key]:
        return self.take(self._by_cluster.pop(cluster, ()))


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
