"""Finds the history of a release that has no owner record, wherever it was kept."""

import logging

from helmspoke_agent.cluster.target import Target
from helmspoke_agent.lifecycle.verify import count_confirmed
from helmspoke_agent.ownership.revision_labels import MADE_LABEL
from helmspoke_core.accounts import ServiceAccount
from helmspoke_core.faults import Fault
from helmspoke_core.kube.client import KubeError
from helmspoke_helm.storage.history import History
from helmspoke_helm.storage.record import Place, is_installed

log = logging.getLogger(__name__)


async def find_history(target: Target) -> tuple[Place, History] | None:
    """Search the other drivers, and the other namespaces, where Flux may keep a history.

    Anyone who may write a Secret in some namespace can put a record there that names this release.
    So a history in another namespace counts only if live objects confirm it. Of several, the one
    with the most confirmed objects is chosen.
    """
    release, account = target.release, target.account
    nearby = [target.hub_key.namespace]
    nearby += [account.namespace] if isinstance(account, ServiceAccount) else []
    places = await target.cluster.drivers.places(target.kube, release, MADE_LABEL, nearby)
    for place in (place for place in places if place.namespace == release.namespace):
        if is_installed(history := await target.history(place)):
            return place, history
    best, best_score = None, (1, -float("inf"))
    for place in (place for place in places if place.namespace != release.namespace):
        try:
            newest = await target.cluster.drivers.newest(target.kube, place, release)
            if newest and is_installed([newest]):
                confirmed, others = await count_confirmed(target, newest, place.namespace)
                if (confirmed, -others) > best_score:
                    best, best_score = place, (confirmed, -others)
        except (Fault, KubeError) as error:
            if isinstance(error, KubeError) and error.status != 403:
                raise
            log.warning("passing over the records on %s: %s", place, error)
    return best and (best, await target.history(best))
