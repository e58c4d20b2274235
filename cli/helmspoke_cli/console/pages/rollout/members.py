"""A set's releases, the worst first, and the wave of each."""

from collections.abc import Sequence

from helmspoke_cli.console.fleet.glance import RANKS
from helmspoke_cli.console.fleet.tones import tone_of
from helmspoke_cli.console.fleet.view import View
from helmspoke_cli.console.pages.rollout.subject import Subject
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.fleet.reader import with_orphan_mark


def worst_first(subject: Subject, children: Sequence[HubObject]) -> list[HubObject]:
    """Of those that are alike, the orphans come first, and then those on an earlier revision."""
    marked = (with_orphan_mark(child, subject.item) for child in children)
    return sorted(marked, key=lambda e: (RANKS[tone_of(e)], not e.orphaned, not lags(subject, e)))


def lags(subject: Subject, child: HubObject) -> bool:
    """Whether it has yet to get the set's newest revision."""
    return subject.status.revision not in (None, child.spec.get("setRevision"))


def wave_of(view: View, subject: Subject, child: HubObject) -> str:
    """It is empty for an orphan, and for a user who may not read the cluster's labels."""
    cluster = view.get(child.cluster_ref)
    if cluster.unread or not subject.selector.matches(cluster.meta.labels):
        return ""
    return subject.waves[subject.rollout.wave_of(cluster.meta.labels)].name
