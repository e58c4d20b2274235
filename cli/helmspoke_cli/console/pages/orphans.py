"""What keeps running on a cluster without its owner."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from helmspoke_cli.console.fleet.view import View
from helmspoke_core.api.kinds import HELM_RELEASE, Key, Ref
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.fleet.reader import with_orphan_mark


class Stray(NamedTuple):
    """A release that an agent runs, and that the hub doesn't have for its cluster."""

    key: Key
    namesake: HubObject | None
    """The hub's release of that name, which is for another cluster."""


@dataclass(frozen=True, slots=True)
class Orphans:
    """Those of one cluster that the user may see."""

    strays: Sequence[Stray]
    unnamed: int
    """How many more strays there are than status names."""
    children: Sequence[tuple[HubObject, bool]]
    """The children that get no changes from their set, and whether that set exists."""

    def __len__(self) -> int:
        return len(self.strays) + self.unnamed + len(self.children)


def orphans_on(view: View, cluster: HubObject) -> Orphans:
    agents, here = cluster.status.get("agents", ()), cluster.meta.key.name
    named = [name for agent in agents for name in agent.get("orphaned", ())]
    strays = []
    for namespace, _, name in sorted({each.partition("/") for each in named}):
        found = view.get(Ref(HELM_RELEASE.name, key := Key(namespace, name)))
        # If the hub has it for this cluster by now, the cluster's status is about to say so.
        if view.may_read(HELM_RELEASE, namespace) and found.cluster != here:
            strays.append(Stray(key, None if found.unread else found))
    total = sum(agent.get("orphanedCount", 0) for agent in agents)
    families = [(each, view.get(each.parent)) for each in view.on_cluster(here) if each.parent]
    return Orphans(
        strays,
        max(total - len(named), 0) if view.may_read(HELM_RELEASE) else 0,
        [
            (child, not parent.unread)
            for child, parent in families
            if with_orphan_mark(child, parent).orphaned
        ],
    )
