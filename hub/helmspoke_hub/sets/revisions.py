"""Finds a set's current, last good and newest revisions, also if its status is lost."""

from functools import partial
from typing import NamedTuple

from helmspoke_hub.set_revisions.model import SetRevision
from helmspoke_hub.sets.memory import longest_busy
from helmspoke_hub.sets.next_revision.decide import NewestRevision, newest_revision
from helmspoke_hub.sets.next_revision.defer import may_finish
from helmspoke_hub.sets.progress import proven_revision, soak_overdue
from helmspoke_hub.sets.survey import Survey


class Revisions(NamedTuple):
    """The set revisions between which a reconciliation chooses."""

    current: SetRevision | None
    """The one that status names."""
    last_good: SetRevision | None
    newest: NewestRevision
    """What the spec and the sources ask for."""


def revisions_of(survey: Survey) -> Revisions:
    parent, old, children, ledger = survey.parent, survey.status, survey.children, survey.ledger
    current_id = old.revision or (ledger.head.revision if ledger.head else None)
    last_good_id = old.last_good_revision or ledger.last_proven
    ids = dict.fromkeys([current_id, last_good_id, *(c.revision for c in children.values())])
    known = {name: found for name in ids if (found := survey.revision(name))}
    current, last_good = known.get(current_id), known.get(last_good_id)
    # A pin that a rollback has left comes back only if a cluster finds it in the source again.
    left = ledger.hold.left if ledger.hold else None
    earlier = [each for name, each in known.items() if name != left or each is current]
    busy = max(longest_busy(survey.memory, survey.now), soak_overdue(parent.spec, old, survey.now))
    defer = partial(may_finish, parent.meta, old, children.values(), busy)
    newest = newest_revision(
        survey.view,
        parent,
        children,
        survey.members,
        current,
        earlier,
        defer_pins=defer(),
        defer_fan_ins=defer(unproven=True),
    )
    if (
        last_good is None
        and _is_past_approvals(survey)
        and (proven := known.get(proven_revision(survey.members, children)))
    ):
        # If the inferred revision is the newest, that must still pass its waves to become good.
        is_newest = newest.revision and newest.revision.contents.continues(proven.contents)
        last_good = None if is_newest else proven
    return Revisions(current, last_good, newest)


def _is_past_approvals(survey: Survey) -> bool:
    """Whether what the last members run has had every approval that a good revision needs."""
    last = survey.members[-1].wave if survey.members else 0
    return all(wave.approval != "Manual" for wave in survey.parent.spec.rollout.waves[last + 1 :])
